// The one call that the SDK makes to aqlprofile's old interface, which wants all of a real HSA.
// It asks for the commands that let a queue count, and the simulated queues need none.

#define EXPORT __attribute__((visibility("default")))

EXPORT int hsa_ven_amd_aqlprofile_get_info(const void* profile, int attribute, void* value) {
    (void)profile, (void)attribute, (void)value;
    return 0;
}
