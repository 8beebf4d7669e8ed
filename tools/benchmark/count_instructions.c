// A plugin for qemu-user. It counts the guest's instructions into the first eight bytes of the file $COUNT_FILE.
// Debian has no package with qemu's header, so the few declarations that it needs are here.

#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

struct block;
size_t qemu_plugin_tb_n_insns(const struct block *);
void qemu_plugin_register_vcpu_tb_exec_cb(struct block *, void (*)(unsigned, void *), int flags, void *);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*)(uint64_t, struct block *));

int qemu_plugin_version = VERSION;
static uint64_t *count;

static void on_run(unsigned thread, void *instructions) {
    __atomic_fetch_add(count, (uintptr_t)instructions, __ATOMIC_RELAXED);
}

static void on_translation(uint64_t id, struct block *block) {
    qemu_plugin_register_vcpu_tb_exec_cb(block, on_run, 0, (void *)qemu_plugin_tb_n_insns(block));
}

int qemu_plugin_install(uint64_t id, const void *about, int argc, char **argv) {
    count = mmap(NULL, sizeof *count, PROT_READ | PROT_WRITE, MAP_SHARED, open(getenv("COUNT_FILE"), O_RDWR), 0);
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
    return count == MAP_FAILED;
}
