// Stands in for libSystem on Linux, with the constants and layouts of Apple's headers.
#define _GNU_SOURCE
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct short_info {
  uint32_t pid, parent, group, status;
  char name[16];
  uint32_t rest[8];
};

// Process 30 is ours, and its parent is another user's.
int proc_pidinfo(int pid, int flavor, uint64_t argument, void *buffer, int size) {
  if (flavor != 13 || argument || size < (int)sizeof(struct short_info) || pid > 30) return 0;
  struct short_info info = {.pid = pid, .parent = pid - 10};
  memcpy(info.name, "hydra_pmi_proxy", 16);
  memcpy(buffer, &info, sizeof info);
  return sizeof info;
}

int proc_pidpath(int pid, void *buffer, uint32_t size) {
  if (pid != 30 || size < 1024 || size > 4096) return 0;
  return strlen(strcpy(buffer, "/opt/homebrew/bin/prterun"));
}

int pthread_cpu_number_np(size_t *core) {
  *core = 5;
  return 0;
}

// Only MAP_ANON differs.
void *mmap(void *address, size_t bytes, int protection, int flags, int file, int64_t offset) {
  if (flags != (0x1000 | 0x10 | 0x2)) return (void *)-1;
  return (void *)syscall(SYS_mmap, address, bytes, protection, 0x20 | 0x10 | 0x2, file, offset);
}
