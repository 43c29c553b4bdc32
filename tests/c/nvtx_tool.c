/* Stands for Nsight: a tool that prints the NVTX ranges and marks that it is told of. */
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>

static int push(const char *name) { return printf("(%s", name); }
static int pop(void) { return printf(")"); }
static void mark(const char *name) { printf("[%s]", name); }

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t table_of) {
    const NvtxExportTableCallbacks *callbacks = table_of(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable slots;
    unsigned count;
    callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &slots, &count);
    *slots[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)push;
    *slots[NVTX_CBID_CORE_RangePop] = (NvtxFunctionPointer)pop;
    *slots[NVTX_CBID_CORE_MarkA] = (NvtxFunctionPointer)mark;
    return 1;
}
