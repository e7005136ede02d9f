#include <jni.h>

#include "tests/hook/stateful_clients/threads.hpp"

namespace {

/// A process can start only one.
JavaVM& the_jvm() {
  static JavaVM* const started = [] {
    std::string no_files = "-XX:-UsePerfData";
    JavaVMOption option{no_files.data(), nullptr};
    JavaVMInitArgs settings{JNI_VERSION_1_8, 1, &option, JNI_FALSE};
    JavaVM* jvm = nullptr;
    void* unused = nullptr;
    if (JNI_CreateJavaVM(&jvm, &unused, &settings) != JNI_OK) throw std::runtime_error("the JVM did not start");
    jvm->DetachCurrentThread();
    return jvm;
  }();
  return *started;
}

/// The calling thread is a Java thread while this lives.
class java_thread {
 public:
  java_thread() { EXPECT_EQ(the_jvm().AttachCurrentThread(reinterpret_cast<void**>(&env), nullptr), JNI_OK); }
  java_thread(const java_thread&) = delete;
  java_thread& operator=(const java_thread&) = delete;
  ~java_thread() { the_jvm().DetachCurrentThread(); }

  jmethodID method(jobject of, const char* name, const char* type) const {
    return env->GetMethodID(env->GetObjectClass(of), name, type);
  }

  jobject call_static(const char* class_name, const char* name, const char* type, auto... arguments) const {
    jclass found = env->FindClass(class_name);
    return env->CallStaticObjectMethod(found, env->GetStaticMethodID(found, name, type), arguments...);
  }

  std::string text_of(jobject object, const char* getter) const {
    auto* text = static_cast<jstring>(env->CallObjectMethod(object, method(object, getter, "()Ljava/lang/String;")));
    const char* bytes = env->GetStringUTFChars(text, nullptr);
    std::string copy = bytes;
    env->ReleaseStringUTFChars(text, bytes);
    return copy;
  }

  /// Empty if none was thrown.
  std::string take_exception() const {
    jthrowable thrown = env->ExceptionOccurred();
    env->ExceptionClear();
    return thrown ? text_of(thrown, "toString") : "";
  }

  JNIEnv* env = nullptr;
};

void in_java_past_a_deadline(const std::function<void(const java_thread&)>& body) {
  on_own_threads(4, [&](int) {
    const java_thread java;
    const weft::deadline passed(0s);
    body(java);
  });
}

TEST(jni, makes_a_java_thread_of_each_fiber_that_has_its_own_thread) {
  on_own_threads(20, [](int id) {
    const java_thread java;
    auto current = [&] { return java.call_static("java/lang/Thread", "currentThread", "()Ljava/lang/Thread;"); };
    jobject self = current();
    const std::string name = "fiber " + std::to_string(id);
    java.env->CallVoidMethod(self, java.method(self, "setName", "(Ljava/lang/String;)V"),
                             java.env->NewStringUTF(name.c_str()));
    jclass thread = java.env->GetObjectClass(self);
    java.env->CallStaticVoidMethod(thread, java.env->GetStaticMethodID(thread, "sleep", "(J)V"), jlong{5});
    usleep(1000);
    EXPECT_EQ(java.text_of(current(), "getName"), name);
    EXPECT_EQ(java.take_exception(), "");
  });
}

// It waits in libnio.
TEST(jni, is_not_interrupted_at_a_socket) {
  in_java_past_a_deadline([](const java_thread& java) {
    jobject loopback = java.call_static("java/net/InetAddress", "getLoopbackAddress", "()Ljava/net/InetAddress;");
    jclass type = java.env->FindClass("java/net/ServerSocket");
    jobject listener =
        java.env->NewObject(type, java.env->GetMethodID(type, "<init>", "(IILjava/net/InetAddress;)V"), 0, 1, loopback);
    java.env->CallVoidMethod(listener, java.method(listener, "setSoTimeout", "(I)V"), 20);
    java.env->CallObjectMethod(listener, java.method(listener, "accept", "()Ljava/net/Socket;"));
    EXPECT_THAT(java.take_exception(), HasSubstr("SocketTimeoutException"));
  });
}

// It waits in libnet.
TEST(jni, is_not_interrupted_while_it_looks_up_a_name) {
  in_java_past_a_deadline([](const java_thread& java) {
    java.call_static("java/net/InetAddress", "getByName", "(Ljava/lang/String;)Ljava/net/InetAddress;",
                     java.env->NewStringUTF("127-0-0-2.test"));
    EXPECT_EQ(java.take_exception(), "");
  });
}

// It waits in libjava.
TEST(jni, is_not_interrupted_at_a_pipe) {
  in_java_past_a_deadline([](const java_thread& java) {
    jobject runtime = java.call_static("java/lang/Runtime", "getRuntime", "()Ljava/lang/Runtime;");
    jobject child =
        java.env->CallObjectMethod(runtime, java.method(runtime, "exec", "(Ljava/lang/String;)Ljava/lang/Process;"),
                                   java.env->NewStringUTF("sleep 0.1"));
    ASSERT_EQ(java.take_exception(), "");
    jobject output = java.env->CallObjectMethod(child, java.method(child, "getInputStream", "()Ljava/io/InputStream;"));
    EXPECT_EQ(java.env->CallIntMethod(output, java.method(output, "read", "()I")), -1);
    EXPECT_EQ(java.take_exception(), "");
  });
}

}  // namespace
