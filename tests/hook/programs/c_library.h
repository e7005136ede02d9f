/* A shared library in C, built as a distribution would build it: optimised, fortified, with 64-bit offsets, and knowing
 * nothing of weft. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/* How many of `calls` receives failed with EAGAIN. The compiler keeps errno's address across the loop. */
int count_timeouts(int fd, int calls);

/* Each sleeps between making an error and looking at it, and gives whether it was still there. */
int keeps_errno_in_register(void);
int keeps_errno_on_stack(void);
int keeps_h_errno(void);

/* Waits for `size` bytes, at most 8, by the call that `way` picks. It gives -2 past the last way. */
long wait_for_bytes(int way, int fd, unsigned long size);

/* Takes a millisecond, in poll. */
void ask_server(void);

/* await_answer() polls the descriptor that was set, if any, until it can read a byte. Then it sleeps. */
void set_answering_server(int fd);
void await_answer(void);

/* Waits on a futex, which no hook sees, until `word` is not zero. */
void wait_on_futex(const volatile int* word);

/* dlopen, from a library whose own search path has the plugin. */
void* load_plugin(const char* name);

/* Whether the library's constructor, which runs before the program's, could use hooked calls. */
int worked_before_main(void);

#ifdef __cplusplus
}
#endif
