/* Each way of naming an NVTX range. */
#include <nvtx3/nvToolsExt.h>
#if __has_include(<nvtx3/nvToolsExtPayload.h>)
#include <nvtx3/nvToolsExtPayload.h>
/* As NCCL ends some of its ranges. */
#define POP_WITH_PAYLOAD(domain) nvtxRangePopPayload(domain, NULL, 0)
#else
#define POP_WITH_PAYLOAD(domain) nvtxDomainRangePop(domain)
#endif

int main(void) {
    nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
    nvtxEventAttributes_t event = {.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    nvtxRangeId_t range = nvtxRangeStartA("range");
    nvtxRangePushA("outer");
    nvtxRangePushW(L"wide \xe9");
    nvtxRangePop();

    event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    event.message.registered = nvtxDomainRegisterStringA(domain, "registered");
    nvtxDomainRangePushEx(domain, &event);
    nvtxRangePushA("overlapping");
    POP_WITH_PAYLOAD(nvtxDomainCreateW(L"library"));
    nvtxRangePushA("inside");
    nvtxRangePop();
    nvtxRangePop();

    event.messageType = NVTX_MESSAGE_TYPE_ASCII;
    event.message.ascii = "moment";
    nvtxMarkEx(&event);
    nvtxRangePop();
    nvtxRangeEnd(range);
    return 0;
}
