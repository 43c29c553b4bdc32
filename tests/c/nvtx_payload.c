/* Ends an NVTX range as NCCL ends those of its communicators. */
#include <nvtx3/nvToolsExtPayload.h>
#include <rocprof.h>

int main(void) {
    nvtxDomainHandle_t domain = nvtxDomainCreateA("NCCL");
    nvtxEventAttributes_t event = {.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    event.messageType = NVTX_MESSAGE_TYPE_ASCII;
    event.message.ascii = "ncclCommInitRank";
    nvtxDomainRangePushEx(domain, &event);
    nvtxRangePopPayload(domain, NULL, 0);

    ROCPROF_SCOPE("step");
    event.message.ascii = "ncclAllReduce";
    nvtxDomainRangePushEx(domain, &event);
    nvtxDomainRangePop(domain);
    return 0;
}
