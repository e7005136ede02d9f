#include <Python.h>

#include "tests/support/harness.hpp"

namespace {

struct cpython : on_any_workers {
  static int run_python(const char* code) {
    const PyGILState_STATE before = PyGILState_Ensure();
    const int status = PyRun_SimpleString(code);
    PyGILState_Release(before);
    return status;
  }

  void expect_each_to_keep_its_own_state(bool own_thread) {
    Py_InitializeEx(0);
    PyThreadState* main = PyEval_SaveThread();
    run_python("import time\nnaps = []\ndef nap(n):\n  time.sleep(0.002)\n  naps.append(n)");
    weft::task_group all(*pool);
    for (int id = 0; id < 20; ++id)
      all.go({.stack_size = 1 << 20, .own_thread = own_thread}, [id] {
        const weft::deadline passed(0s);
        EXPECT_EQ(run_python(("nap(" + std::to_string(id) + ")").c_str()), 0);
      });
    all.wait();
    EXPECT_EQ(run_python("assert sorted(naps) == list(range(20))"), 0);
    PyEval_RestoreThread(main);
    EXPECT_EQ(Py_FinalizeEx(), 0);
  }
};
INSTANTIATE_TEST_SUITE_P(, cpython, testing::Values(1, 2, 8), testing::PrintToStringParamName());

TEST_P(cpython, sleeps_on_a_worker) { expect_each_to_keep_its_own_state(false); }
TEST_P(cpython, sleeps_on_its_own_thread) { expect_each_to_keep_its_own_state(true); }

}  // namespace
