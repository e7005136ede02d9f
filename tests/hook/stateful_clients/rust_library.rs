//! The parts of Rust's standard library that take a thread for their caller. Each waits by calling back.

use std::cell::Cell;
use std::ffi::c_void;
use std::fmt;
use std::sync::Mutex;

#[repr(C)]
pub struct Pause {
    call: extern "C" fn(*const c_void),
    argument: *const c_void,
}

impl Pause {
    fn wait(&self) {
        (self.call)(self.argument)
    }
}

/// It shows nothing, and so waits in the middle of a line.
impl fmt::Display for Pause {
    fn fmt(&self, _: &mut fmt::Formatter) -> fmt::Result {
        self.wait();
        Ok(())
    }
}

static COUNT: Mutex<i32> = Mutex::new(0);

thread_local!(static KEPT: Cell<i32> = Cell::new(0));

#[no_mangle]
pub extern "C" fn rust_count_under_mutex(pause: Pause) -> i32 {
    let mut count = COUNT.lock().unwrap();
    let before = *count;
    pause.wait();
    *count = before + 1;
    *count
}

#[no_mangle]
pub extern "C" fn rust_print_twice(number: i32, pause: Pause) {
    println!("{number}{pause}={number}");
}

#[no_mangle]
pub extern "C" fn rust_keep_in_thread_local(number: i32, pause: Pause) -> i32 {
    KEPT.with(|kept| kept.set(number));
    pause.wait();
    KEPT.with(Cell::get)
}
