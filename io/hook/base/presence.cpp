// Tells the runtime that the hook is in the program, which changes the default size of a stack.

extern "C" [[gnu::visibility("default")]] const bool weft_hook_is_linked = true;
