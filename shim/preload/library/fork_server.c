// The template is outside the sandbox's PID namespace, and its children are inside. Such a process
// cannot start a thread, as OpenBLAS does when it is loaded. So a child that shares the template's
// memory does the import, and then exits. After that the template's memory never changes.
#include "shim/preload/library/fork_server.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#if __has_include(<sys/rseq.h>)
#include <sys/rseq.h>
#endif

#define EXPORTED __attribute__((visibility("default")))
// NOLINTBEGIN(concurrency-mt-unsafe): the process has one thread wherever it matters

struct Request {
  struct ForkRequest* head;
  struct sock_fprog filter;
  char* directory;
  char** command;
  char** variables;
  char** words;
  int fds[kMostRequestFds];
  size_t fd_count;
};

static bool is_importing;
static char** variables_before_import;
// A fork inherits these from the template's own thread, and not from the one that imported.
static sigset_t blocked_after_import;
static stack_t signal_stack_after_import;
static struct prctl_mm_map memory_map;

static bool send_to_init(enum TemplateSays what, const char* text, size_t size, int fd) {
  enum { kLongestText = 2000 };
  char kind = (char)what;
  struct iovec parts[] = {{&kind, 1}, {(char*)text, size < kLongestText ? size : kLongestText}};
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {0};
  struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
  if (fd >= 0) {
    message.msg_control = control;
    message.msg_controllen = sizeof control;
    *CMSG_FIRSTHDR(&message) = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), &fd, sizeof fd);
  }
  return TEMP_FAILURE_RETRY(sendmsg(kTemplateLink, &message, MSG_NOSIGNAL)) > 0;
}

/// Each packet waits for init, which may end the import before it goes any further.
static bool ask_init(enum TemplateSays what, const char* text, size_t size, int fd) {
  char byte = 0;
  return send_to_init(what, text, size, fd) &&
         TEMP_FAILURE_RETRY(read(kTemplateLink, &byte, 1)) == 1;
}

void tell_init(enum TemplateSays what, const char* text) {
  if (!ask_init(what, text, strlen(text), -1)) _exit(1);
}

static bool tell_own_id(enum TemplateSays what, int fd) {
  char id[16];
  return ask_init(what, id, (size_t)snprintf(id, sizeof id, "%d", getpid()), fd);
}

// The environment.

static size_t length_of(char** list) {
  size_t length = 0;
  while (list[length] != NULL) ++length;
  return length;
}

/// `name` may be a whole NAME=VALUE.
static char* find_variable(char** variables, const char* name) {
  const size_t size = strcspn(name, "=");
  for (; variables != NULL && *variables != NULL; ++variables) {
    if (strncmp(*variables, name, size) == 0 && (*variables)[size] == '=') return *variables;
  }
  return NULL;
}

EXPORTED char* getenv(const char* name) {
  if (is_importing) tell_init(kSaysVariable, name);
  char* entry = strchr(name, '=') == NULL ? find_variable(environ, name) : NULL;
  return entry != NULL ? entry + strlen(name) + 1 : NULL;
}

EXPORTED char* secure_getenv(const char* name) { return getenv(name); }

EXPORTED int unsetenv(const char* name) {
  static int (*usual)(const char*);
  if (usual == NULL) usual = (int (*)(const char*))dlsym(RTLD_NEXT, "unsetenv");
  if (is_importing) tell_init(kSaysVariable, name);
  return usual(name);
}

/// Takes the job's variables, with the changes that the import made.
static bool take_variables(char** own) {
  char** merged = calloc(length_of(own) + length_of(environ) + 1, sizeof *merged);
  if (merged == NULL) return false;
  char** next = merged;
  for (char** each = own; *each != NULL; ++each) {
    *next = find_variable(variables_before_import, *each) ? find_variable(environ, *each) : *each;
    if (*next != NULL) ++next;
  }
  for (char** each = environ; *each != NULL; ++each) {
    if (find_variable(own, *each) == NULL) *next++ = *each;
  }
  environ = merged;
  return true;
}

// The set-up that the importing process and each job share.

static char** take_strings(char** next, uint32_t count) {
  char** list = calloc(count + 1, sizeof *list);
  for (uint32_t index = 0; list != NULL && index < count; ++index) {
    list[index] = *next;
    *next += strlen(*next) + 1;
  }
  return list;
}

/// Only the template's children read requests, so that it holds nothing of any job.
static bool receive_request(struct Request* request) {
  struct iovec buffer = {malloc(kMostRequestBytes), kMostRequestBytes};
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof request->fds)];
  struct msghdr message = {.msg_iov = &buffer, .msg_iovlen = 1};
  message.msg_control = control;
  message.msg_controllen = sizeof control;
  if (recvmsg(kTemplateLink, &message, 0) < (ssize_t)sizeof *request->head ||
      (message.msg_flags & MSG_CTRUNC) != 0)
    return false;
  const struct cmsghdr* rights = CMSG_FIRSTHDR(&message);
  if (rights == NULL) return false;
  request->fd_count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
  memcpy(request->fds, CMSG_DATA(rights), request->fd_count * sizeof(int));

  struct ForkRequest* head = request->head = buffer.iov_base;
  request->filter = (struct sock_fprog){(unsigned short)head->filter_steps, (void*)(head + 1)};
  request->directory = (char*)(request->filter.filter + head->filter_steps);
  char* next = request->directory + strlen(request->directory) + 1;
  request->command = take_strings(&next, head->command_words);
  request->variables = take_strings(&next, head->variables);
  request->words = take_strings(&next, head->runtime_words);
  return request->command != NULL && request->variables != NULL && request->words != NULL;
}

/// The kernel forgets a thread's restartable sequences in a child that shares its memory, while
/// glibc goes on trusting them.
static void register_rseq(void) {
#ifdef RSEQ_SIG
  enum { kFirstSize = 32 };
  if (__rseq_size == 0) return;
  syscall(SYS_rseq, (char*)__builtin_thread_pointer() + __rseq_offset,
          __rseq_size > kFirstSize ? __rseq_size : kFirstSize, 0, RSEQ_SIG);
#endif
}

/// Entering a user namespace gives every capability in it.
static long enter_user_namespace(int fd) {
  if (setns(fd, CLONE_NEWUSER) != 0) return -1;
  for (int capability = 0; prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0;) ++capability;
  struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
  return syscall(SYS_capset, &header, none);
}

/// The steps of spawn.cpp that differ from job to job.
static bool set_up_process(struct Request* request) {
  register_rseq();
  if (!receive_request(request) || setpgid(0, 0) != 0 || chdir(request->directory) != 0)
    return false;
  const cpu_set_t* cpus = &request->head->cpus;
  if (CPU_COUNT(cpus) > 0 && sched_setaffinity(0, sizeof *cpus, cpus) != 0) return false;
  enum { kStreams = 3 };
  const size_t cgroups_end = kStreams + request->head->cgroups;
  const size_t namespaces_end = cgroups_end + request->head->user_namespaces;
  for (size_t index = 0; index < request->fd_count; ++index) {
    const int fd = request->fds[index];
    const long result = index < kStreams         ? dup2(fd, (int)index)
                        : index < cgroups_end    ? write(fd, "0", 1)
                        : index < namespaces_end ? enter_user_namespace(fd)
                                                 : syscall(SYS_landlock_restrict_self, fd, 0);
    if (result < 0 || close(fd) != 0) return false;
  }
  return true;
}

static long load_request_filter(const struct Request* request, unsigned long flags) {
  return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags | SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                 &request->filter);
}

// The import.

/// PR_SET_MM_MAP must be given all of these, even to change only the command line.
static void note_memory_map(void) {
  char text[1024] = {0};
  FILE* file = fopen("/proc/self/stat", "re");
  if (file == NULL) return;
  char* after_name = fread(text, 1, sizeof text - 1, file) > 0 ? strrchr(text, ')') : NULL;
  (void)fclose(file);
  __u64* const wanted[] = {
      [26] = &memory_map.start_code, [27] = &memory_map.end_code, [28] = &memory_map.start_stack,
      [45] = &memory_map.start_data, [46] = &memory_map.end_data, [47] = &memory_map.start_brk};
  for (size_t number = 3; after_name != NULL && number < sizeof wanted / sizeof *wanted; ++number) {
    after_name = strchr(after_name + 1, ' ');
    if (after_name != NULL && wanted[number]) *wanted[number] = strtoull(after_name, NULL, 10);
  }
  memory_map.exe_fd = (__u32)-1;
}

/// Libraries stop their threads before a fork, and start them again when they are next needed.
static bool stop_threads(void) {
  const pid_t child = fork();
  if (child == 0) _exit(0);
  return child > 0 && (TEMP_FAILURE_RETRY(waitpid(child, NULL, 0)) == child || errno == ECHILD);
}

static int import_modules(void* argv) {
  struct Request request;
  if (!set_up_process(&request)) _exit(1);
  // Later jobs may have other directories, and must not learn of this one.
  explicit_bzero(request.directory, strlen(request.directory));
  note_memory_map();
  // Through this listener, init learns of every file that the import looks at.
  const int listener = (int)load_request_filter(&request, SECCOMP_FILTER_FLAG_NEW_LISTENER);
  if (listener < 0) {
    tell_init(kSaysCannotFork, "a container has taken the seccomp listener that the import needs");
    _exit(1);
  }
  if (!tell_own_id(kSaysImporting, listener) || close(listener) != 0 ||
      !tell_own_id(kSaysReady, -1))
    _exit(1);

  sigemptyset(&blocked_after_import);
  sigprocmask(SIG_SETMASK, &blocked_after_import, NULL);
  is_importing = true;
  if (!runtime_load((int)length_of(argv), argv, request.words) || !stop_threads()) _exit(1);
  is_importing = false;
  for (char** each = environ; *each != NULL; ++each) {
    if (!ask_init(kSaysVariable, *each, strcspn(*each, "="), -1)) _exit(1);
  }
  (void)fflush(NULL);
  // Otherwise each job would tidy the heap, and so copy its pages.
  malloc_trim(0);
  sigprocmask(SIG_SETMASK, NULL, &blocked_after_import);
  sigaltstack(NULL, &signal_stack_after_import);
  _exit(tell_own_id(kSaysReady, -1) ? 0 : 1);
}

static bool import_in_child(char** argv) {
  const size_t size = (length_of(environ) + 1) * sizeof *environ;
  variables_before_import = malloc(size);
  if (variables_before_import == NULL) return false;
  memcpy(variables_before_import, environ, size);
  // The child uses this thread's descriptor, so that must hold the child's id.
  pid_t* thread_id = NULL;
  if (prctl(PR_GET_TID_ADDRESS, &thread_id, 0, 0, 0) != 0) return false;
  // It also uses this stack, beneath the frames that stay, so that its stack can grow as usual.
  enum { kGap = 4096 };
  const pid_t child = clone(import_modules, (char*)__builtin_frame_address(0) - kGap,
                            CLONE_VM | CLONE_VFORK | CLONE_SIGHAND | CLONE_CHILD_SETTID, argv, NULL,
                            NULL, thread_id);
  int status = -1;
  return child > 0 && waitpid(child, &status, __WALL) == child && status == 0;
}

// The jobs.

/// Makes /proc show the job's command and variables, which lie in that order in the request.
static void show_in_proc(const struct Request* request) {
  memory_map.brk = (__u64)syscall(SYS_brk, 0);
  memory_map.arg_start = (uintptr_t)request->command[0];
  memory_map.env_end = (uintptr_t)request->words[0];
  memory_map.arg_end = memory_map.env_start =
      request->variables[0] != NULL ? (uintptr_t)request->variables[0] : memory_map.env_end;
  prctl(PR_SET_MM, PR_SET_MM_MAP, &memory_map, sizeof memory_map, 0);
}

static _Noreturn void become_job(void) {
  struct Request request;
  if (!set_up_process(&request) || !take_variables(request.variables) ||
      (request.filter.len > 0 && load_request_filter(&request, 0) != 0))
    _exit(1);
  show_in_proc(&request);
  sigaltstack(&signal_stack_after_import, NULL);
  if (!runtime_begin(request.command, request.variables, request.words) ||
      !tell_own_id(kSaysReady, -1))
    _exit(1);
  close(kTemplateLink);
  sigprocmask(SIG_SETMASK, &blocked_after_import, NULL);
  runtime_run();
}

/// The job's parent exits at once, so that init adopts the job. Only one of the two copies memory.
static __attribute__((noinline)) void fork_job(void) {
  const pid_t parent = vfork();  // NOLINT(*vfork)
  if (parent == 0) {
    if (fork() == 0) become_job();
    _exit(0);
  }
  if (parent < 0) _exit(1);
  waitpid(parent, NULL, 0);
}

static int serve_forks(int argc, char** argv, char** variables) {
  (void)argc;
  (void)variables;
  unsetenv("LD_PRELOAD");
  unsetenv("LD_ORIGIN_PATH");
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, NULL);
  if (!import_in_child(argv)) _exit(1);
  // The keeper continues this process for each job, and tells init when it has stopped again.
  sigset_t order;
  sigemptyset(&order);
  sigaddset(&order, kForkSignal);
  while (kill(getpid(), SIGSTOP) == 0) {
    if (sigtimedwait(&order, NULL, &(struct timespec){0}) == kForkSignal) fork_job();
  }
  _exit(1);
}

typedef int Main(int, char**, char**);
typedef int StartMain(Main*, int, char**, Main*, void (*)(void), void (*)(void), void*);

EXPORTED int __libc_start_main(Main* own, int argc, char** argv, Main* init, void (*finish)(void),
                               void (*finish_loader)(void), void* stack_end) {
  (void)own;
  StartMain* start = (StartMain*)dlsym(RTLD_NEXT, "__libc_start_main");
  return start(serve_forks, argc, argv, init, finish, finish_loader, stack_end);
}
// NOLINTEND(concurrency-mt-unsafe)
