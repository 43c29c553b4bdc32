// Preloaded in place of the code-object manager, which the SDK asks for a fat binary's kernels.
// Every binary has one kernel, `empty`. A string of its metadata is the address of its text.

#include <stdint.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))
#define SUCCEED(name) EXPORT int amd_comgr_##name(void) { return 0; }

SUCCEED(create_data)
SUCCEED(set_data)
SUCCEED(release_data)
SUCCEED(lookup_code_object)
SUCCEED(get_data_metadata)
SUCCEED(destroy_metadata)
SUCCEED(index_list_metadata)

EXPORT int amd_comgr_get_metadata_list_size(uint64_t list, size_t* size) {
    return (void)list, *size = 1, 0;
}

EXPORT int amd_comgr_metadata_lookup(uint64_t map, const char* key, const char** value) {
    return (void)map, *value = strcmp(key, ".name") == 0 ? "empty" : "", 0;
}

EXPORT int amd_comgr_iterate_map_metadata(uint64_t map, int (*visit)(const char*, const char*, void*),
                                          void* data) {
    return (void)map, visit(".symbol", "empty.kd", data);
}

EXPORT int amd_comgr_get_metadata_string(const char* node, size_t* size, char* text) {
    if (text) strcpy(text, node);
    return *size = strlen(node) + 1, 0;
}
