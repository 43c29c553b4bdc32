/* Each way of naming an NVTX range. */
#include <nvtx3/nvToolsExt.h>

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
    nvtxDomainRangePop(nvtxDomainCreateW(L"library"));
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
