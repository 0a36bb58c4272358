/* A stand-in for libnvidia-ml. The real header checks every prototype.
 *
 * Each function describes its inputs in `fake_call`. A list has `fake_items` items, whose first words are 100,
 * 101 and so on; each of the next `fake_growths` calls adds one. nvmlDeviceGetGpuUptime_v1 is left out, as
 * from an old driver. */
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
#include <stdio.h>
#include <string.h>

typedef unsigned int uint;
typedef unsigned long long u64;

char fake_call[256];
uint fake_items = 2, fake_growths;
int fake_status;

#define SAW(...) snprintf(fake_call, sizeof fake_call, __VA_ARGS__)
#define DEFINE(name, parameters, ...)                                                                        \
    nvmlReturn_t nvml##name parameters {                                                                     \
        if (fake_status)                                                                                     \
            return fake_status;                                                                              \
        __VA_ARGS__;                                                                                         \
        return NVML_SUCCESS;                                                                                 \
    }
#define DEVICE nvmlDevice_t device
#define INSTANCE nvmlGpuInstance_t instance
#define NUMBER(handle) ((int)(size_t)(handle))
#define VERSION(pointer, expected)                                                                           \
    if ((pointer)->version != nvml##expected)                                                                \
    return NVML_ERROR_ARGUMENT_VERSION_MISMATCH

static nvmlReturn_t fill(uint *count, void *items, size_t size) {
    if (fake_growths) {
        fake_growths--;
        fake_items++;
    }
    uint room = *count;
    *count = fake_items;
    if (room < fake_items)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    for (uint i = 0; i < fake_items; i++) {
        memset((char *)items + i * size, 0, size);
        *(uint *)((char *)items + i * size) = 100 + i;
    }
    return NVML_SUCCESS;
}
#define FILL(count, items) return fill(count, items, sizeof *(items))
/* The other kind of size query, which succeeds. */
#define QUERY_OR_FILL(count, items)                                                                          \
    if (items)                                                                                               \
        FILL(count, items);                                                                                  \
    *(count) = fake_items

static nvmlReturn_t text(char *to, uint *size, const char *from) {
    uint room = *size;
    *size = (uint)strlen(from) + 1;
    if (room < *size)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    strcpy(to, from);
    return NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t status) {
    return status == NVML_ERROR_NOT_SUPPORTED ? "the fake cannot" : "the fake failed";
}

/* clang-format off */

/* ---- by rule ---- */

DEFINE(Init_v2, (void), )
DEFINE(Shutdown, (void), )
DEFINE(SystemGetDriverVersion, (char *to, uint size), return text(to, &size, "fake"))
DEFINE(DeviceGetCount_v2, (uint *count), *count = 1)
DEFINE(DeviceGetHandleByIndex_v2, (uint index, nvmlDevice_t *device), *device = (nvmlDevice_t)(size_t)(index + 1))
DEFINE(DeviceGetName, (DEVICE, char *to, uint size), SAW("%u", size); return text(to, &size, "Fake GPU"))
DEFINE(DeviceGetGspFirmwareVersion, (DEVICE, char *to), memset(to, '7', 63); to[63] = 0)
DEFINE(VgpuInstanceGetVmID, (uint vgpu, char *to, uint size, nvmlVgpuVmIdType_t *type), *type = 1; return text(to, &size, "vm"))
DEFINE(DeviceGetCpuAffinity, (DEVICE, uint size, unsigned long *set), while (size--) set[size] = ~0ul - size)
DEFINE(DeviceGetCudaComputeCapability, (DEVICE, int *major, int *minor), *major = 9; *minor = 0)
DEFINE(DeviceGetMemoryInfo_v2, (DEVICE, nvmlMemory_v2_t *m), VERSION(m, Memory_v2); m->total = 1ull << 40; m->used = 3)
DEFINE(DeviceGetUtilizationRates, (DEVICE, nvmlUtilization_t *u), u->gpu = 70; u->memory = 20)
DEFINE(DeviceGetThermalSettings, (DEVICE, uint index, nvmlGpuThermalSettings_t *s), s->count = 1; s->sensor[0].currentTemp = 41)
DEFINE(DeviceGetBridgeChipInfo, (DEVICE, nvmlBridgeChipHierarchy_t *h), h->bridgeCount = 2; h->bridgeChipInfo[1].fwVersion = 8)
DEFINE(DeviceSetClockOffsets, (DEVICE, nvmlClockOffset_t *o), VERSION(o, ClockOffset_v1); SAW("%d", o->clockOffsetMHz))

/* ---- structs made from arguments ---- */

DEFINE(DeviceGetHandleByUUIDV, (const nvmlUUID_t *u, nvmlDevice_t *device), VERSION(u, UUID_v1); SAW("%u %s", u->type, u->value.str); *device = (nvmlDevice_t)5)
DEFINE(DeviceGetCapabilities, (DEVICE, nvmlDeviceCapabilities_t *c), VERSION(c, DeviceCapabilities_v1); c->capMask = 6)
DEFINE(DeviceGetPdi, (DEVICE, nvmlPdi_t *p), VERSION(p, Pdi_v1); p->value = 1ull << 63)
DEFINE(DeviceGetHostname_v1, (DEVICE, nvmlHostname_v1_t *h), strcpy(h->value, "host"))
DEFINE(DeviceSetHostname_v1, (DEVICE, nvmlHostname_v1_t *h), SAW("%s", h->value))
DEFINE(DeviceGetClockOffsets, (DEVICE, nvmlClockOffset_t *o), VERSION(o, ClockOffset_v1); SAW("%d %d", o->type, o->pstate); o->clockOffsetMHz = -15)
DEFINE(DeviceGetSupportedPerformanceStates, (DEVICE, nvmlPstates_t *p, uint size), for (uint i = 0; i < size / sizeof *p; i++) p[i] = i < 2 ? 8 * i : NVML_PSTATE_UNKNOWN)
DEFINE(DeviceGetPerformanceModes, (DEVICE, nvmlDevicePerfModes_t *m), VERSION(m, DevicePerfModes_v1); strcpy(m->str, "perf=0"))
DEFINE(DeviceGetCurrentClockFreqs, (DEVICE, nvmlDeviceCurrentClockFreqs_t *f), VERSION(f, DeviceCurrentClockFreqs_v1); strcpy(f->str, "nvclock=1"))
DEFINE(DeviceSetPowerManagementLimit_v2, (DEVICE, nvmlPowerValue_v2_t *p), VERSION(p, PowerValue_v2); SAW("%d %u", p->powerScope, p->powerValueMw))
DEFINE(DeviceSetTemperatureThreshold, (DEVICE, nvmlTemperatureThresholds_t type, int *temperature), SAW("%d %d", type, *temperature))
DEFINE(DeviceGetDramEncryptionMode, (DEVICE, nvmlDramEncryptionInfo_t *now, nvmlDramEncryptionInfo_t *next), VERSION(now, DramEncryptionInfo_v1); VERSION(next, DramEncryptionInfo_v1); now->encryptionState = 0; next->encryptionState = 1)
DEFINE(DeviceSetDramEncryptionMode, (DEVICE, const nvmlDramEncryptionInfo_t *e), VERSION(e, DramEncryptionInfo_v1); SAW("%d", e->encryptionState))
DEFINE(DeviceSetNvLinkDeviceLowPowerThreshold, (DEVICE, nvmlNvLinkPowerThres_t *t), SAW("%u", t->lowPwrThreshold))
DEFINE(DeviceSetRusdSettings_v1, (DEVICE, nvmlRusdSettings_v1_t *s), VERSION(s, RusdSettings_v1); SAW("%llu", s->pollMask))
DEFINE(DeviceGetConfComputeGpuAttestationReport, (DEVICE, nvmlConfComputeGpuAttestationReport_t *r), SAW("%.32s", r->nonce); r->attestationReportSize = 2; r->attestationReport[1] = 9)
DEFINE(DeviceReadPRMCounters_v1, (DEVICE, nvmlPRMCounterList_v1_t *l), for (uint i = 0; i < l->numCounters; i++) l->counters[i].counterId = 100 + i)
DEFINE(DeviceReadWritePRM_v1, (DEVICE, nvmlPRMTLV_v1_t *t), SAW("%.*s", t->dataSize, t->inData); t->status = 4; t->outData[0] = 'X')
DEFINE(DeviceGetTemperatureV, (DEVICE, nvmlTemperature_t *t), VERSION(t, Temperature_v1); SAW("%d", t->sensorType); t->temperature = -5)
DEFINE(DeviceGetMarginTemperature, (DEVICE, nvmlMarginTemperature_t *t), VERSION(t, MarginTemperature_v1); t->marginTemperature = 30)
DEFINE(DeviceGetFanSpeedRPM, (DEVICE, nvmlFanSpeedInfo_t *f), VERSION(f, FanSpeedInfo_v1); f->speed = 1000 + f->fan)
DEFINE(DeviceGetFieldValues, (DEVICE, int count, nvmlFieldValue_t *v), for (; count--; v++) if (v->fieldId != 9) { v->nvmlReturn = 0; v->value.uiVal = 10 * v->fieldId + v->scopeId; })
DEFINE(DeviceClearFieldValues, (DEVICE, int count, nvmlFieldValue_t *v), SAW("%d %u %u", count, v[count - 1].fieldId, v[count - 1].scopeId))
DEFINE(DeviceGetUnrepairableMemoryFlag_v1, (DEVICE, nvmlUnrepairableMemoryStatus_v1_t *s), s->bUnrepairableMemory = 1)
DEFINE(SystemGetDriverBranch, (nvmlSystemDriverBranchInfo_t *b, uint size), VERSION(b, SystemDriverBranchInfo_v1); return text(b->branch, &size, "r1"))
DEFINE(SystemGetConfComputeKeyRotationThresholdInfo, (nvmlConfComputeGetKeyRotationThresholdInfo_t *t), VERSION(t, ConfComputeGetKeyRotationThresholdInfo_v1); t->attackerAdvantage = 60)
DEFINE(SystemSetConfComputeKeyRotationThresholdInfo, (nvmlConfComputeSetKeyRotationThresholdInfo_t *t), VERSION(t, ConfComputeSetKeyRotationThresholdInfo_v1); SAW("%llu", t->maxAttackerAdvantage))
DEFINE(EventSetWait_v3, (nvmlEventSet_t set, nvmlEventSetWait_v3_t *w), SAW("%d %u", NUMBER(set), w->timeoutMs))
DEFINE(EventSetGetContextInfo_v1, (nvmlEventSet_t set, nvmlEventSetGetContextInfo_v1_t *c), SAW("%d %u", NUMBER(set), c->index))
DEFINE(EventSetGetGpuOperationalEventContextLegacyXid_v1, (nvmlEventSet_t set, nvmlEventSetGetGpuOperationalEventContextLegacyXid_v1_t *c), SAW("%d %u", NUMBER(set), c->index))
DEFINE(EventSetGetContextData_v1, (nvmlEventSet_t set, nvmlEventSetGetContextData_v1_t *c), SAW("%u", c->index); return text(c->data, &c->dataSize, "data"))
DEFINE(SystemEventSetCreate, (nvmlSystemEventSetCreateRequest_t *r), VERSION(r, SystemEventSetCreateRequest_v1); r->set = (nvmlSystemEventSet_t)7)
DEFINE(SystemEventSetFree, (nvmlSystemEventSetFreeRequest_t *r), VERSION(r, SystemEventSetFreeRequest_v1); SAW("%d", NUMBER(r->set)))
DEFINE(SystemRegisterEvents, (nvmlSystemRegisterEventRequest_t *r), VERSION(r, SystemRegisterEventRequest_v1); SAW("%llu %d", r->eventTypes, NUMBER(r->set)))
DEFINE(SystemEventSetWait, (nvmlSystemEventSetWaitRequest_t *r), VERSION(r, SystemEventSetWaitRequest_v1); SAW("%d %u %u", NUMBER(r->set), r->timeoutms, r->dataSize); r->numEvent = r->dataSize; FILL(&r->numEvent, r->data))
DEFINE(DeviceGetGpuInstanceProfileInfoV, (DEVICE, uint profile, nvmlGpuInstanceProfileInfo_v2_t *p), VERSION(p, GpuInstanceProfileInfo_v3); p->id = profile)
DEFINE(DeviceGetGpuInstanceProfileInfoByIdV, (DEVICE, uint id, nvmlGpuInstanceProfileInfo_v2_t *p), VERSION(p, GpuInstanceProfileInfo_v3); p->id = id)
DEFINE(DeviceGetVgpuHeterogeneousMode, (DEVICE, nvmlVgpuHeterogeneousMode_t *m), VERSION(m, VgpuHeterogeneousMode_v1); m->mode = 1)
DEFINE(DeviceSetVgpuHeterogeneousMode, (DEVICE, const nvmlVgpuHeterogeneousMode_t *m), VERSION(m, VgpuHeterogeneousMode_v1); SAW("%u", m->mode))
DEFINE(GpuInstanceGetVgpuHeterogeneousMode, (INSTANCE, nvmlVgpuHeterogeneousMode_t *m), VERSION(m, VgpuHeterogeneousMode_v1); m->mode = 1)
DEFINE(GpuInstanceSetVgpuHeterogeneousMode, (INSTANCE, const nvmlVgpuHeterogeneousMode_t *m), VERSION(m, VgpuHeterogeneousMode_v1); SAW("%u", m->mode))
DEFINE(VgpuTypeGetMaxInstancesPerGpuInstance, (nvmlVgpuTypeMaxInstance_t *m), VERSION(m, VgpuTypeMaxInstance_v1); m->maxInstancePerGI = 2 * m->vgpuTypeId)
DEFINE(VgpuInstanceGetPlacementId, (uint vgpu, nvmlVgpuPlacementId_t *p), VERSION(p, VgpuPlacementId_v1); p->placementId = 12)
DEFINE(VgpuInstanceGetRuntimeStateSize, (uint vgpu, nvmlVgpuRuntimeState_t *s), VERSION(s, VgpuRuntimeState_v1); s->size = 1ull << 33)

/* ---- size queries ---- */

#define LIST(name, first, item) DEFINE(name, (first, uint *count, item *items), FILL(count, items))
LIST(DeviceGetSupportedMemoryClocks, DEVICE, uint)
LIST(DeviceGetAccountingPids, DEVICE, uint)
LIST(DeviceGetSupportedVgpus, DEVICE, uint)
LIST(DeviceGetCreatableVgpus, DEVICE, uint)
LIST(DeviceGetActiveVgpus, DEVICE, uint)
LIST(DeviceGetComputeRunningProcesses_v3, DEVICE, nvmlProcessInfo_t)
LIST(DeviceGetGraphicsRunningProcesses_v3, DEVICE, nvmlProcessInfo_t)
LIST(DeviceGetMPSComputeRunningProcesses_v3, DEVICE, nvmlProcessInfo_t)
LIST(DeviceGetEncoderSessions, DEVICE, nvmlEncoderSessionInfo_t)
LIST(DeviceGetFBCSessions, DEVICE, nvmlFBCSessionInfo_t)
LIST(SystemGetTopologyGpuSet, uint cpu, nvmlDevice_t)
LIST(UnitGetDevices, nvmlUnit_t unit, nvmlDevice_t)
LIST(VgpuInstanceGetAccountingPids, uint vgpu, uint)
LIST(VgpuInstanceGetEncoderSessions, uint vgpu, nvmlEncoderSessionInfo_t)
LIST(VgpuInstanceGetFBCSessions, uint vgpu, nvmlFBCSessionInfo_t)
DEFINE(SystemGetHicVersion, (uint *count, nvmlHwbcEntry_t *items), FILL(count, items))
DEFINE(DeviceGetTopologyNearestGpus, (DEVICE, nvmlGpuTopologyLevel_t level, uint *count, nvmlDevice_t *items), SAW("%d", level); QUERY_OR_FILL(count, items))
DEFINE(DeviceGetSupportedGraphicsClocks, (DEVICE, uint clock, uint *count, uint *items), SAW("%u", clock); FILL(count, items))
DEFINE(DeviceGetSamples, (DEVICE, nvmlSamplingType_t type, u64 since, nvmlValueType_t *kind, uint *count, nvmlSample_t *items), SAW("%d %llu", type, since); *kind = 1; QUERY_OR_FILL(count, items))
DEFINE(DeviceGetProcessUtilization, (DEVICE, nvmlProcessUtilizationSample_t *items, uint *count, u64 since), SAW("%llu", since); FILL(count, items))
DEFINE(DeviceGetRetiredPages, (DEVICE, nvmlPageRetirementCause_t cause, uint *count, u64 *items), SAW("%d", cause); FILL(count, items))
DEFINE(DeviceGetRetiredPages_v2, (DEVICE, nvmlPageRetirementCause_t cause, uint *count, u64 *items, u64 *times), for (uint i = 0; i < *count; i++) times[i] = i; FILL(count, items))
DEFINE(DeviceGetGpuInstancePossiblePlacements_v2, (DEVICE, uint id, nvmlGpuInstancePlacement_t *items, uint *count), SAW("%u", id); QUERY_OR_FILL(count, items))
DEFINE(GpuInstanceGetComputeInstancePossiblePlacements, (INSTANCE, uint id, nvmlComputeInstancePlacement_t *items, uint *count), SAW("%u", id); QUERY_OR_FILL(count, items))
DEFINE(DeviceGetGpuInstances, (DEVICE, uint id, nvmlGpuInstance_t *items, uint *count), if (!items) return NVML_ERROR_INVALID_ARGUMENT; *count = 8; FILL(count, items))
DEFINE(GpuInstanceGetComputeInstances, (INSTANCE, uint id, nvmlComputeInstance_t *items, uint *count), if (!items) return NVML_ERROR_INVALID_ARGUMENT; *count = 8; FILL(count, items))
DEFINE(DeviceGetVgpuUtilization, (DEVICE, u64 since, nvmlValueType_t *kind, uint *count, nvmlVgpuInstanceUtilizationSample_t *items), SAW("%llu", since); *kind = 1; FILL(count, items))
DEFINE(DeviceGetVgpuProcessUtilization, (DEVICE, u64 since, uint *count, nvmlVgpuProcessUtilizationSample_t *items), SAW("%llu", since); FILL(count, items))

DEFINE(DeviceGetRunningProcessDetailList, (DEVICE, nvmlProcessDetailList_t *l), VERSION(l, ProcessDetailList_v1); SAW("%u", l->mode); FILL(&l->numProcArrayEntries, l->procArray))
DEFINE(DeviceGetProcessesUtilizationInfo, (DEVICE, nvmlProcessesUtilizationInfo_t *l), VERSION(l, ProcessesUtilizationInfo_v1); SAW("%llu", l->lastSeenTimeStamp); FILL(&l->processSamplesCount, l->procUtilArray))
DEFINE(DeviceGetSramUniqueUncorrectedEccErrorCounts, (DEVICE, nvmlEccSramUniqueUncorrectedErrorCounts_t *l), VERSION(l, EccSramUniqueUncorrectedErrorCounts_v1); QUERY_OR_FILL(&l->entryCount, l->entries))
DEFINE(DeviceGetVgpuTypeSupportedPlacements, (DEVICE, uint type, nvmlVgpuPlacementList_t *l), VERSION(l, VgpuPlacementList_v2); SAW("%u %u", type, l->mode); FILL(&l->count, l->placementIds))
DEFINE(DeviceGetVgpuTypeCreatablePlacements, (DEVICE, uint type, nvmlVgpuPlacementList_t *l), VERSION(l, VgpuPlacementList_v2); SAW("%u %u", type, l->mode); FILL(&l->count, l->placementIds))
DEFINE(DeviceGetVgpuInstancesUtilizationInfo, (DEVICE, nvmlVgpuInstancesUtilizationInfo_t *l), VERSION(l, VgpuInstancesUtilizationInfo_v1); FILL(&l->vgpuInstanceCount, l->vgpuUtilArray))
DEFINE(DeviceGetVgpuProcessesUtilizationInfo, (DEVICE, nvmlVgpuProcessesUtilizationInfo_t *l), VERSION(l, VgpuProcessesUtilizationInfo_v1); SAW("%llu", l->lastSeenTimeStamp); FILL(&l->vgpuProcessCount, l->vgpuProcUtilArray))
DEFINE(GpuInstanceGetActiveVgpus, (INSTANCE, nvmlActiveVgpuInstanceInfo_t *l), VERSION(l, ActiveVgpuInstanceInfo_v1); FILL(&l->vgpuCount, l->vgpuInstances))
DEFINE(GpuInstanceGetCreatableVgpus, (INSTANCE, nvmlVgpuTypeIdInfo_t *l), VERSION(l, VgpuTypeIdInfo_v1); FILL(&l->vgpuCount, l->vgpuTypeIds))
DEFINE(GpuInstanceGetVgpuTypeCreatablePlacements, (INSTANCE, nvmlVgpuCreatablePlacementInfo_t *l), VERSION(l, VgpuCreatablePlacementInfo_v1); SAW("%u", l->vgpuTypeId); l->placementSize = 2; FILL(&l->count, l->placementIds))

DEFINE(VgpuTypeGetClass, (uint type, char *to, uint *size), return text(to, size, "Compute"))
DEFINE(VgpuTypeGetName, (uint type, char *to, uint *size), return text(to, size, "A-1"))
DEFINE(VgpuInstanceGetGpuPciId, (uint vgpu, char *to, uint *size), return text(to, size, "0:1"))
DEFINE(DeviceGetPgpuMetadataString, (DEVICE, char *to, uint *size), char all[201] = {0}; return text(to, size, memset(all, 'm', 200)))

/* Both kinds of metadata have 100 bytes past the end of the struct, the last of which is 42. */
#define METADATA(m, size)                                                                                    \
    uint room = *size;                                                                                       \
    if (room < (*size = sizeof *m + 100))                                                                    \
        return NVML_ERROR_INSUFFICIENT_SIZE;                                                                 \
    m->opaqueDataSize = 104;                                                                                 \
    ((char *)(m + 1))[99] = 42
DEFINE(DeviceGetVgpuMetadata, (DEVICE, nvmlVgpuPgpuMetadata_t *m, uint *size), METADATA(m, size))
DEFINE(VgpuInstanceGetMetadata, (uint vgpu, nvmlVgpuMetadata_t *m, uint *size), METADATA(m, size))
DEFINE(GetVgpuCompatibility, (nvmlVgpuMetadata_t *v, nvmlVgpuPgpuMetadata_t *p, nvmlVgpuPgpuCompatibility_t *c), SAW("%d %d", ((char *)(v + 1))[99], ((char *)(p + 1))[99]); c->compatibilityLimitCode = NVML_VGPU_COMPATIBILITY_LIMIT_OTHER)
