// A resolver that never asks DNS. It passes on numbers and "localhost", and makes up the answer for names that end in
// ".test", label by label:
//
//   127-0-0-2   is an address of the name
//   meet8       waits until eight such look-ups are under way at once
//   held        waits for release_held_lookups()
//
// Any other name is unknown. So is any address but 127.0.0.1, and 127.77.8.x waits as "meet8" does.
#pragma once

/// Returns once so many are being held.
void await_held_lookups(int count);
/// Later ones aren't held either.
void release_held_lookups();
