// Holds one block in each kind of root, and loses one each of 7001 to 7005 bytes. It takes a snapshot named
// "held", and then exits with its threads still running. An emulator hides a sleeper's registers
// and stack pointer, so with `emulated` nothing depends on those.
// build: -pthread -ldl
#include <dlfcn.h>
#include <memlog.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "hiding.h"

static void* global;
static char* into_the_middle;
static __thread void* thread_local;
static pthread_key_t key;
static atomic_int ready_count;
static int never_written[2];
static int is_emulated;

static void get_ready(void) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  store(&thread_local, new_hidden(101));
  pthread_setspecific(key, malloc(102));
}

static void* hold_on_stack(void* unused) {
  void* volatile local;
  get_ready();
  store((void*)&local, new_hidden(103));
  if (!is_emulated) new_hidden(7001);
  wipe_stack();
  for (++ready_count;;) pause();
  return unused;
}

static void* spin(void* unused) {
  get_ready();
  HOLDING_IN_REGISTER(104, for (++ready_count;;) __asm__ volatile("" : "+r"(held)));
  return unused;
}

static void* sleep_in_read(void* unused) {
  char byte;
  HOLDING_IN_REGISTER(105, for (++ready_count; read(never_written[0], &byte, 1) != 0;));
  return unused;
}

static void* sleep_for_long(void* unused) {
  HOLDING_IN_REGISTER(106, for (++ready_count; usleep(900000000) == 0;));
  return unused;
}

static void wait_on_other_stack(void) {
  void* volatile local;
  store((void*)&local, new_hidden(107));
  for (++ready_count;;) pause();
}

static void* switch_stacks(void* unused) {
  void* volatile left_behind;
  store((void*)&left_behind, new_hidden(108));
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = (stack_t){.ss_sp = malloc(100000), .ss_size = 100000};
  makecontext(&context, wait_on_other_stack, 0);
  wipe_stack();
  setcontext(&context);
  return unused;
}

static void* leave_a_thread_local(void* unused) {
  store(&thread_local, new_hidden(7002));
  return unused;
}

static void* return_a_block(void* unused) { return unused == NULL ? malloc(109) : NULL; }

static __attribute__((noinline)) void hold_in_memory(void) {
  store(&global, new_hidden(110));
  store(global, new_hidden(300000));
  store(*(char**)global + 299000, new_hidden(111));
  store(&into_the_middle, new_hidden(112) - 57);
  store(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0), new_hidden(113));
  char* sealed = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  store(sealed + 8000, new_hidden(114));
  store(sealed + 800000, new_hidden(115));
  mprotect(sealed, 65536, PROT_READ);
  setenv("HELD", "by the environment", 1);
  dlopen("libm.so.6", RTLD_NOW | RTLD_GLOBAL);

  if (is_emulated) new_hidden(7001);
  store((void*)~new_hidden(7003), new_hidden(7004));
  void** freed = malloc(64);
  store(freed + 4, new_hidden(7005));
  free(freed);
}

int main(int argc, char** argv) {
  is_emulated = argc > 1 && strcmp(argv[1], "emulated") == 0;
  void* (*const holders[])(void*) = {hold_on_stack, spin, switch_stacks, sleep_in_read, sleep_for_long};
  const int count = is_emulated ? 3 : 5;
  pthread_t thread;
  if (pipe(never_written) != 0) return 1;
  pthread_key_create(&key, NULL);
  for (int i = 0; i < count; ++i) pthread_create(&thread, NULL, holders[i], NULL);
  pthread_create(&thread, NULL, return_a_block, NULL);
  pthread_create(&thread, NULL, leave_a_thread_local, NULL);
  pthread_join(thread, NULL);
  while (ready_count < count) usleep(1000);
  store(&thread_local, new_hidden(116));
  hold_in_memory();
  wipe_stack();
  HOLDING_IN_REGISTER(117, memlog_snapshot("held"); free((void*)held));
  return 0;
}
