// Where the simulated functions sit in HSA's and HIP's tables. Over the real SDK, this file is
// generated from the installed headers instead.
#pragma once

#define HSA_CORE_SLOTS 125
#define SLOT_hsa_init 0
#define SLOT_hsa_system_get_info 2
#define SLOT_hsa_agent_get_info 6
#define SLOT_hsa_queue_create 7
#define SLOT_hsa_queue_load_read_index_scacquire 11
#define SLOT_hsa_queue_add_write_index_screlease 24
#define SLOT_hsa_signal_create 37
#define SLOT_hsa_signal_destroy 38
#define SLOT_hsa_signal_load_relaxed 39
#define SLOT_hsa_signal_load_scacquire 40
#define SLOT_hsa_signal_store_relaxed 41
#define SLOT_hsa_signal_store_screlease 42
#define SLOT_hsa_signal_wait_relaxed 43
#define SLOT_hsa_signal_wait_scacquire 44
#define SLOT_hsa_signal_add_relaxed 61
#define SLOT_hsa_signal_add_screlease 63
#define SLOT_hsa_signal_subtract_relaxed 65
#define SLOT_hsa_signal_subtract_screlease 67
#define SLOT_hsa_executable_destroy 84
#define SLOT_hsa_executable_freeze 86

#define HSA_AMD_SLOTS 89
#define SLOT_hsa_amd_profiling_set_profiler_enabled 2
#define SLOT_hsa_amd_profiling_async_copy_enable 3
#define SLOT_hsa_amd_profiling_get_dispatch_time 4
#define SLOT_hsa_amd_profiling_get_async_copy_time 5
#define SLOT_hsa_amd_signal_async_handler 7
#define SLOT_hsa_amd_memory_pool_allocate 13
#define SLOT_hsa_amd_memory_pool_free 14
#define SLOT_hsa_amd_memory_async_copy 15
#define SLOT_hsa_amd_pointer_info 28
#define SLOT_hsa_amd_signal_create 33
#define SLOT_hsa_amd_queue_intercept_create 37
#define SLOT_hsa_amd_queue_intercept_register 38
#define SLOT_hsa_amd_memory_async_copy_rect 40
#define SLOT_hsa_amd_queue_get_info 68
#define SLOT_hsa_amd_memory_async_batch_copy 78

#define HSA_FINALIZER_SLOTS 6
#define SLOT_hsa_ext_program_create 0

#define HSA_IMAGE_SLOTS 14
#define SLOT_hsa_ext_image_create 2

#define HSA_TOOLS_SLOTS 6
#define SLOT_hsa_amd_tool_scratch_event_alloc_start 0
#define SLOT_hsa_amd_tool_scratch_event_alloc_end 1

#define HSA_PC_SAMPLING_SLOTS 7

#define HIP_SLOTS 517
#define SLOT_hipConfigureCall 13
#define SLOT_hipCtxSetCurrent 29
#define SLOT_hipDeviceGet 40
#define SLOT_hipDeviceGetAttribute 41
#define SLOT_hipDeviceGetName 48
#define SLOT_hipDevicePrimaryCtxRetain 58
#define SLOT_hipDeviceSynchronize 66
#define SLOT_hipDrvGetErrorName 69
#define SLOT_hipExtLaunchMultiKernelMultiDevice 85
#define SLOT_hipFree 90
#define SLOT_hipGraphDestroy 136
#define SLOT_hipGraphExecDestroy 143
#define SLOT_hipGraphExecKernelNodeSetParams 147
#define SLOT_hipGraphGetNodes 155
#define SLOT_hipGraphInstantiateWithFlags 160
#define SLOT_hipGraphKernelNodeSetParams 165
#define SLOT_hipGraphLaunch 166
#define SLOT_hipInit 202
#define SLOT_hipLaunchByPtr 210
#define SLOT_hipLaunchKernel 214
#define SLOT_hipMalloc 215
#define SLOT_hipMemcpy2DAsync 261
#define SLOT_hipMemcpyDtoHAsync 273
#define SLOT_hipMemcpyHtoDAsync 279
#define SLOT_hipMemcpyPeerAsync 283
#define SLOT_hipMemsetD32Async 297
#define SLOT_hipModuleGetFunction 303
#define SLOT_hipModuleLaunchKernel 308
#define SLOT_hipModuleLoadData 310
#define SLOT_hipModuleUnload 316
#define SLOT_hipSetDevice 327
#define SLOT_hipStreamBeginCapture 333
#define SLOT_hipStreamCreateWithFlags 335
#define SLOT_hipStreamDestroy 337
#define SLOT_hipStreamEndCapture 338
#define SLOT_hipStreamSynchronize 346
#define SLOT_hipStreamWriteValue32 351
#define SLOT_hipLaunchKernel_spt 419
#define SLOT_hipGetStreamDeviceId 427
#define SLOT_hipLaunchKernelExC 474
#define SLOT_hipMemcpyBatchAsync 487
