// Blocks SIGBUS in the way that argv[1] names, and allocates before and after it truncates memory.log to
// argv[2] bytes. It prints what it sees of its masks and actions, which must not depend on the tracer.
// build: -pthread -D_GNU_SOURCE -Wno-deprecated-declarations
#include <dlfcn.h>
#include <memlog.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <threads.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "../marker.h"

static char** arguments;
static sigset_t all, none, bus;
static sigjmp_buf jump;
static ucontext_t home, away;
static volatile int is_done;

static void show(const char* when) {
  sigset_t mask;
  CHECK(pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0);
  dprintf(1, "%s: %lx\n", when, mask.__val[0]);
}

static void cut(void) { truncate("memory.log", atol(arguments[2])); }

static void work(void) {
  churn(5000);
  show("before");
  cut();
  churn(5000);
  show("after");
  is_done = 1;
}

static void* work_in_thread(void* unused) {
  work();
  return unused;
}

static int work_in_c_thread(void* unused) { return work_in_thread(unused) != NULL; }
static void work_in_handler(int number) { work(); }

/// The C library's own threads hand their masks down where no hook sees, so this one's is not shown.
static void work_in_timer(union sigval unused) {
  churn(5000);
  cut();
  churn(5000);
  is_done = 1;
}

static void churn_in_handler(int number) {
  churn(10);
  show("handler");
}

static void blocks_in_handler(int number) {
  sigprocmask(SIG_BLOCK, &all, NULL);
  churn(10);
}

static void jump_from_handler(int number) {
  churn(10);
  siglongjmp(jump, 1);
}

static void handle(int number, void (*handler)(int), const sigset_t* mask) {
  struct sigaction action = {.sa_handler = handler, .sa_mask = *mask};
  CHECK(sigaction(number, &action, NULL) == 0 && sigaction(number, NULL, &action) == 0);
  dprintf(1, "action: %d %x %lx\n", action.sa_handler == handler, action.sa_flags, action.sa_mask.__val[0]);
}

/// Long enough for the tracer to have opened SIGBUS.
static void block(const sigset_t* mask) {
  CHECK(pthread_sigmask(SIG_SETMASK, mask, NULL) == 0);
  churn(10);
}

static void fault(void) { *(volatile char*)mmap(NULL, 1, PROT_READ, MAP_SHARED, memfd_create("", 0), 0); }

/// Makes SIGUSR1 pending, and returns a mask that lets only it through.
static const sigset_t* prepare_wait(void) {
  static sigset_t mask;
  handle(SIGUSR1, work_in_handler, &none);
  sighold(SIGUSR1);
  churn(10);
  raise(SIGUSR1);
  mask = all;
  sigdelset(&mask, SIGUSR1);
  return &mask;
}

static void run_thread(const pthread_attr_t* attributes) {
  pthread_t thread;
  CHECK(pthread_create(&thread, attributes, work_in_thread, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static void run_thread_with(const sigset_t* mask) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setsigmask_np(&attributes, mask);
  run_thread(&attributes);
}

static void* await_bus(void* unused) {
  churn(10);
  siginfo_t info;
  CHECK(sigwaitinfo(&bus, &info) == SIGBUS);
  dprintf(1, "received: %d %d\n", info.si_code, info.si_pid == getpid());
  return unused;
}

static int is(const char* way) { return strcmp(arguments[1], way) == 0; }

static void block_by_function(void) {
  if (is("sigprocmask")) sigprocmask(SIG_BLOCK, &bus, NULL);
  if (is("sigblock")) sigblock(1 << (SIGBUS - 1));
  if (is("sigsetmask")) sigsetmask(-1);
  if (is("sighold")) sighold(SIGBUS);
  if (is("sigset")) sigset(SIGBUS, SIG_HOLD);
  if (is("syscall")) syscall(SYS_rt_sigprocmask, SIG_BLOCK, &bus, NULL, 8);
  if (is("unseen")) {
    // The C library's own copy, which no hook stands in for.
    int (*change)(int, const sigset_t*, sigset_t*) = dlsym(dlopen("libc.so.6", RTLD_LAZY), "sigprocmask");
    change(SIG_BLOCK, &all, NULL);
    usleep(50000);
    cut();
  }
  if (is("scope_after_cut")) {
    sigprocmask(SIG_BLOCK, &all, NULL);
    cut();
    MEMLOG_SCOPE("first");
  }
  if (is("and_unblock")) {
    block(&all);
    sigprocmask(SIG_UNBLOCK, &bus, NULL);
  }
}

static void block_in_threads(void) {
  thrd_t thread;
  if (is("thread")) block(&bus), run_thread(NULL);
  if (is("c_thread")) block(&all), thrd_create(&thread, work_in_c_thread, NULL), thrd_join(thread, NULL);
  if (is("thread_after_cut")) sigprocmask(SIG_BLOCK, &all, NULL), cut(), run_thread(NULL);
  if (is("thread_attribute")) run_thread_with(&all);
  if (is("thread_attribute_open")) block(&all), run_thread_with(&none);
  if (is("timer_thread")) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = work_in_timer};
    timer_t timer;
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
    while (!is_done) usleep(1000);
  }
}

static void block_in_handlers(void) {
  struct epoll_event event;
  if (is("handler")) handle(SIGUSR1, work_in_handler, &all), raise(SIGUSR1);
  if (is("bus_handler")) handle(SIGBUS, work_in_handler, &none), raise(SIGBUS);
  if (is("after_handler")) handle(SIGUSR1, churn_in_handler, &all), block(&bus), raise(SIGUSR1);
  if (is("handler_returns")) handle(SIGUSR1, blocks_in_handler, &none), raise(SIGUSR1);
  if (is("sigsuspend")) sigsuspend(prepare_wait());
  if (is("ppoll")) ppoll(NULL, 0, NULL, prepare_wait());
  if (is("pselect")) pselect(0, NULL, NULL, NULL, NULL, prepare_wait());
  if (is("epoll_pwait")) epoll_pwait(epoll_create1(0), &event, 1, -1, prepare_wait());
  if (is("after_sigsuspend"))
    handle(SIGUSR1, churn_in_handler, &none), block(&all), raise(SIGUSR1), sigsuspend(&none);
  if (is("sigignore")) sigignore(SIGBUS);
  if (is("sysv_signal")) dprintf(1, "%d\n", sysv_signal(SIGBUS, SIG_DFL) == SIG_DFL);
}

static void block_by_jumps(void) {
  if (is("siglongjmp")) {
    block(&bus);
    if (sigsetjmp(jump, 1) == 0) block(&none), siglongjmp(jump, 1);
  }
  if (is("caught_faults")) {
    handle(SIGBUS, jump_from_handler, &none);
    for (volatile int i = 0; i < 3; ++i)
      if (sigsetjmp(jump, 1) == 0) fault();
  }
  if (is("swapcontext")) {
    static char stack[1 << 16];
    block(&bus);
    getcontext(&away);
    block(&none);
    away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    away.uc_link = &home;
    makecontext(&away, work, 0);
    swapcontext(&home, &away);
    block(&none);
  }
}

static void block_in_processes(void) {
  char* again[] = {arguments[0], "inherited", arguments[2], NULL};
  pid_t child = 0;
  if (is("exec")) block(&bus), execv(again[0], again);
  if (is("spawn"))
    block(&bus), posix_spawn(&child, again[0], NULL, NULL, again, environ), await_success(child);
  if (is("fork") && (block(&bus), child = fork()) != 0) await_success(child);
  if (is("fork_after_cut")) {
    sigprocmask(SIG_BLOCK, &all, NULL);
    cut();
    if ((child = fork()) != 0) await_success(child);
  }
  if (is("vfork")) {
    block(&bus);
    if ((child = vfork()) == 0) sigprocmask(SIG_SETMASK, &none, NULL), execv(again[0], again);
    await_success(child);
  }
}

static void send_while_blocked(void) {
  if (is("raised")) {
    handle(SIGBUS, churn_in_handler, &none);
    block(&bus);
    raise(SIGBUS);
    churn(10);
    sigset_t pending;
    sigpending(&pending);
    dprintf(1, "pending: %d\n", sigismember(&pending, SIGBUS));
    block(&none);
  }
  if (is("sigwait")) {
    block(&all);
    pthread_t thread;
    kill(getpid(), SIGBUS);
    pthread_create(&thread, NULL, await_bus, NULL);
    pthread_join(thread, NULL);
  }
  if (is("signalfd")) {
    block(&all);
    struct signalfd_siginfo info;
    kill(getpid(), SIGBUS);
    CHECK(read(signalfd(-1, &bus, 0), &info, sizeof info) > 0 && info.ssi_signo == SIGBUS);
  }
  if (is("fatal_fault")) handle(SIGBUS, jump_from_handler, &none), block(&bus), fault();
}

int main(int argc, char** argv) {
  arguments = argv;
  sigfillset(&all);
  sigaddset(&bus, SIGBUS);
  churn(10);
  block_by_function();
  block_in_threads();
  block_in_handlers();
  block_by_jumps();
  block_in_processes();
  send_while_blocked();
  work();
}
