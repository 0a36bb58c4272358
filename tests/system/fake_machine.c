/* A machine as NVML shows it. The real header checks every prototype.
 *
 * GPU 0 has everything, with a different value in each field. GPU 1 is split: its MIG devices sit in slots 0
 * and 2 of 3. GPU 2 knows little more than its name. The variables below steer it. */
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef unsigned int uint;
typedef unsigned long long u64;

char fake_changed[256]; /* describes the last call that changed something */
char fake_failing[64];  /* the functions whose names start with this return `fake_status` */
int fake_status;
long long fake_answer = -2; /* unless -2, what every enum or mask that NVML reports is */
int fake_gpus = 3, fake_inits, fake_sets, fake_waits, fake_freed_in_wait;
int fake_quiet_waits;                     /* so many waits time out before the next event */
u64 fake_event, fake_system_events[4][2]; /* those pending: a type; types and GPU ids */
char fake_process_name[256] = "/usr/bin/train";

enum { FULL = 1, SPLIT, BARE, FIRST_SLICE, SECOND_SLICE };
char fake_uuids[][48] = {
    [FULL] = "GPU-00000000-0000-0000-0000-0000000000a0",
    [SPLIT] = "GPU-11111111-1111-1111-1111-1111111111a1",
    [BARE] = "22222222-2222-2222-2222-2222222222a2",
    [FIRST_SLICE] = "MIG-33333333-3333-3333-3333-3333333333a3",
    [SECOND_SLICE] = "MIG-44444444-4444-4444-4444-4444444444a4",
};
static char buses[][48] = {"", "00000001:3B:02.0", "00000002:4B:03.0", "00000000:5E:00.0", "", ""};

#define DEVICE nvmlDevice_t device
#define NUMBER(handle) ((int)(size_t)(handle))
#define HANDLE(number) ((void *)(size_t)(number))
#define IS(kind) (NUMBER(device) == (kind))
#define IS_SLICE (NUMBER(device) >= FIRST_SLICE)
#define CHOICE(usual) (fake_answer == -2 ? (usual) : fake_answer)
#define CHANGED(...) snprintf(fake_changed, sizeof fake_changed, __VA_ARGS__)
#define NEED(condition, status)                                                                              \
    if (!(condition))                                                                                        \
    return NVML_ERROR_##status
#define VERSION(pointer, expected) NEED((pointer)->version == nvml##expected, ARGUMENT_VERSION_MISMATCH)
#define TEXT(...) NEED((uint)snprintf(to, size, __VA_ARGS__) < size, INSUFFICIENT_SIZE)
#define DEFINE(name, parameters, ...)                                                                        \
    nvmlReturn_t nvml##name parameters {                                                                     \
        if (fake_status && strncmp(#name, fake_failing, strlen(fake_failing)) == 0)                          \
            return fake_status;                                                                              \
        __VA_ARGS__;                                                                                         \
        return NVML_SUCCESS;                                                                                 \
    }
#define SYSTEM(name, parameters, ...) DEFINE(name, parameters, NEED(fake_inits, UNINITIALIZED); __VA_ARGS__)
#define ANY(name, parameters, ...)                                                                           \
    SYSTEM(Device##name, parameters, NEED(device &&NUMBER(device) <= SECOND_SLICE, INVALID_ARGUMENT);        \
           __VA_ARGS__)
#define MOST(name, parameters, ...) ANY(name, parameters, NEED(!IS(BARE), NOT_SUPPORTED); __VA_ARGS__)
#define GET(name, type, value) MOST(Get##name, (DEVICE, type * out), *out = value)
#define FAN(name, parameters, ...) MOST(name, parameters, NEED(fan < 2, INVALID_ARGUMENT); __VA_ARGS__)

static nvmlReturn_t find(char known[][48], const char *wanted, nvmlDevice_t *device) {
    for (int i = FULL; i <= SECOND_SLICE; i++)
        if (*wanted && strcmp(known[i], wanted) == 0)
            return *device = HANDLE(i), NVML_SUCCESS;
    return NVML_ERROR_NOT_FOUND;
}

static nvmlReturn_t list(uint *count, nvmlDevice_t *devices, uint found) {
    for (uint i = 0; devices && i < found && i < *count; i++)
        devices[i] = HANDLE(SPLIT + i);
    *count = found;
    return NVML_SUCCESS;
}

static const nvmlProcessInfo_t sliced[] = {{4003, 1 << 20, 7, 8}},
                               computing[] = {{4001, 5ull << 30, -1, -1}, {4002, -1, -1, -1}},
                               drawing[] = {{4001, 5ull << 30, -1, -1}, {17, 3 << 20, -1, -1}};

static nvmlReturn_t processes(const nvmlProcessInfo_t *found, uint number, uint *count,
                              nvmlProcessInfo_t *to) {
    uint room = *count;
    NEED(room >= (*count = number), INSUFFICIENT_SIZE);
    while (number--)
        to[number] = found[number];
    return NVML_SUCCESS;
}

/* Fields 1 to 7 have one type of value each. */
static void read_field(nvmlFieldValue_t *field) {
    nvmlValue_t values[] = {{.dVal = 2.5},          {.uiVal = 3000000000}, {.ulVal = 1ul << 40},
                            {.ullVal = 1ull << 63}, {.sllVal = -1e12},     {.siVal = -5},
                            {.usVal = 60000}};
    uint id = field->fieldId;
    field->timestamp = 1700000000000000 + id;
    field->latencyUsec = 30 + id;
    field->nvmlReturn = NVML_SUCCESS;
    field->valueType = id >= 1 && id <= 7 ? id - 1 : NVML_VALUE_TYPE_UNSIGNED_INT;
    if (id >= 1 && id <= 7)
        field->value = values[id - 1];
    else if (id == NVML_FI_DEV_NVLINK_LINK_COUNT || id == NVML_FI_DEV_POWER_INSTANT)
        field->value.uiVal = 3 + 10 * field->scopeId;
    else
        field->nvmlReturn = NVML_ERROR_NOT_SUPPORTED;
}

/* As NVML does, this takes a time-out of 0 to mean no wait at all. */
static int times_out(u64 pending, uint milliseconds) {
    fake_waits++;
    if (fake_quiet_waits)
        return fake_quiet_waits--;
    if (!pending)
        usleep(1000 * milliseconds);
    fake_freed_in_wait |= !fake_sets;
    return !pending;
}

static void forget_users(void) {
    fake_inits = 0;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, forget_users);
}

const char *nvmlErrorString(nvmlReturn_t status) {
    return status == NVML_ERROR_NOT_SUPPORTED ? "Not Supported" : "the fake failed";
}

/* clang-format off */

/* ---- the system ---- */

DEFINE(Init_v2, (void), fake_inits++)
DEFINE(InitWithFlags, (uint flags), fake_inits++)
DEFINE(Shutdown, (void), fake_inits--)
DEFINE(SystemGetDriverVersion, (char *to, uint size), TEXT("999.65.06"))
SYSTEM(SystemGetNVMLVersion, (char *to, uint size), TEXT("13.999.65.06"))
SYSTEM(SystemGetCudaDriverVersion, (int *version), *version = 13020)
SYSTEM(SystemGetDriverBranch, (nvmlSystemDriverBranchInfo_t *b, uint size), VERSION(b, SystemDriverBranchInfo_v1); strcpy(b->branch, "r999_00"))
SYSTEM(SystemGetProcessName, (uint pid, char *to, uint size), NEED(pid == 4001 || pid == 4003, NOT_FOUND); TEXT("%s", fake_process_name))
SYSTEM(SystemGetTopologyGpuSet, (uint cpu, uint *count, nvmlDevice_t *devices), return list(count, devices, cpu == 3 ? 2 : 0))
SYSTEM(DeviceGetCount_v2, (uint *count), *count = fake_gpus)
SYSTEM(DeviceGetHandleByIndex_v2, (uint index, nvmlDevice_t *device), NEED(index < (uint)fake_gpus, INVALID_ARGUMENT); *device = HANDLE(index + 1))
SYSTEM(DeviceGetHandleByUUID, (const char *uuid, nvmlDevice_t *device), return find(fake_uuids, uuid, device))
SYSTEM(DeviceGetHandleByPciBusId_v2, (const char *bus, nvmlDevice_t *device), return find(buses, bus, device))

/* ---- identity ---- */

ANY(GetIndex, (DEVICE, uint *index), NEED(!IS_SLICE, INVALID_ARGUMENT); *index = NUMBER(device) - 1)
ANY(GetUUID, (DEVICE, char *to, uint size), TEXT("%s", fake_uuids[NUMBER(device)]))
ANY(GetName, (DEVICE, char *to, uint size), TEXT("Fake %s", IS(FULL) ? "Full" : IS(SPLIT) ? "Split" : IS(BARE) ? "Bare" : "Slice"))
MOST(GetSerial, (DEVICE, char *to, uint size), TEXT("0123456789"))
MOST(GetCudaComputeCapability, (DEVICE, int *major, int *minor), *major = 8; *minor = 6)
GET(Architecture, nvmlDeviceArchitecture_t, CHOICE(NVML_DEVICE_ARCH_AMPERE))
GET(Brand, nvmlBrandType_t, CHOICE(NVML_BRAND_QUADRO_RTX))
GET(NumaNodeId, uint, 11)
GET(ModuleId, uint, 12)
GET(MinorNumber, uint, 13)
GET(C2cModeInfoV, nvmlC2cModeInfo_v1_t, (nvmlC2cModeInfo_v1_t){CHOICE(1)})
GET(PersistenceMode, nvmlEnableState_t, CHOICE(NVML_FEATURE_DISABLED))
GET(DisplayMode, nvmlEnableState_t, CHOICE(NVML_FEATURE_ENABLED))
GET(DisplayActive, nvmlEnableState_t, CHOICE(NVML_FEATURE_DISABLED))
GET(Attributes_v2, nvmlDeviceAttributes_t, ((nvmlDeviceAttributes_t){21, 22, 23, 24, 25, 26, 27, 28, 29}))
MOST(GetAddressingMode, (DEVICE, nvmlDeviceAddressingMode_t *m), VERSION(m, DeviceAddressingMode_v1); m->value = CHOICE(NVML_DEVICE_ADDRESSING_MODE_ATS))
MOST(GetRepairStatus, (DEVICE, nvmlRepairStatus_t *s), VERSION(s, RepairStatus_v1); s->bChannelRepairPending = 1; s->bTpcRepairPending = 0)
MOST(SetPersistenceMode, (DEVICE, nvmlEnableState_t mode), CHANGED("persistence %d %d", NUMBER(device), mode))
MOST(GetInforomVersion, (DEVICE, nvmlInforomObject_t object, char *to, uint size), TEXT("object %d", object))
MOST(GetInforomImageVersion, (DEVICE, char *to, uint size), TEXT("G999.0200"))
MOST(GetBoardPartNumber, (DEVICE, char *to, uint size), TEXT("900-999"))
MOST(GetLastBBXFlushTime, (DEVICE, u64 *when, unsigned long *duration), *when = 31; *duration = 32)
MOST(ValidateInforom, (DEVICE), NEED(IS(FULL), CORRUPTED_INFOROM))
GET(InforomConfigurationChecksum, uint, 33)

/* ---- readings ---- */

MOST(GetMemoryInfo_v2, (DEVICE, nvmlMemory_v2_t *m), VERSION(m, Memory_v2); m->total = 48ull << 30; m->reserved = 1 << 30; m->free = 40ull << 30; m->used = 7ull << 30)
GET(MemoryInfo, nvmlMemory_t, ((nvmlMemory_t){.total = 48ull << 30, .free = 40ull << 30, .used = 8ull << 30}))
GET(BAR1MemoryInfo, nvmlBAR1Memory_t, ((nvmlBAR1Memory_t){.bar1Total = 256, .bar1Free = 200, .bar1Used = 56}))
MOST(GetUtilizationRates, (DEVICE, nvmlUtilization_t *u), NEED(IS(FULL), NOT_SUPPORTED); u->gpu = 70; u->memory = 20)
GET(PowerUsage, uint, 123456)
GET(EnforcedPowerLimit, uint, 300000)
MOST(GetComputeRunningProcesses_v3, (DEVICE, uint *count, nvmlProcessInfo_t *to), return processes(IS(FULL) ? computing : sliced, IS(FULL) ? 2 : 1, count, to))
MOST(GetGraphicsRunningProcesses_v3, (DEVICE, uint *count, nvmlProcessInfo_t *to), return processes(IS(FULL) ? drawing : NULL, IS(FULL) ? 2 : 0, count, to))
MOST(GetFieldValues, (DEVICE, int count, nvmlFieldValue_t *fields), while (count--) read_field(fields++))
MOST(ClearFieldValues, (DEVICE, int count, nvmlFieldValue_t *f), CHANGED("clear %d %u %u", count, f[count - 1].fieldId, f[count - 1].scopeId))

/* ---- clocks ---- */

MOST(GetClock, (DEVICE, nvmlClockType_t type, nvmlClockId_t id, uint *mhz), *mhz = 1000 + 10 * type + id)
MOST(GetMaxClockInfo, (DEVICE, nvmlClockType_t type, uint *mhz), *mhz = 2000 + type)
MOST(GetMaxCustomerBoostClock, (DEVICE, nvmlClockType_t type, uint *mhz), *mhz = 3000 + type)
MOST(GetMinMaxClockOfPState, (DEVICE, nvmlClockType_t type, nvmlPstates_t state, uint *least, uint *most), *least = 100 + type; *most = 200 + state)
MOST(GetClockOffsets, (DEVICE, nvmlClockOffset_t *o), VERSION(o, ClockOffset_v1); o->clockOffsetMHz = 10 * o->type + o->pstate; o->minClockOffsetMHz = -300; o->maxClockOffsetMHz = 400)
MOST(GetAutoBoostedClocksEnabled, (DEVICE, nvmlEnableState_t *now, nvmlEnableState_t *usual), *now = 1; *usual = 0)
GET(CurrentClocksEventReasons, u64, CHOICE(nvmlClocksEventReasonGpuIdle | nvmlClocksEventReasonSwPowerCap))
GET(CurrentClocksThrottleReasons, u64, nvmlClocksEventReasonGpuIdle | nvmlClocksEventReasonSwPowerCap)
GET(SupportedClocksEventReasons, u64, CHOICE(nvmlClocksEventReasonSyncBoost))
GET(SupportedClocksThrottleReasons, u64, nvmlClocksEventReasonSyncBoost)
GET(PerformanceState, nvmlPstates_t, CHOICE(NVML_PSTATE_2))
MOST(GetSupportedPerformanceStates, (DEVICE, nvmlPstates_t *p, uint size), for (uint i = 0; i < size / sizeof *p; i++) p[i] = i < 3 ? 4 * i : NVML_PSTATE_UNKNOWN)
MOST(GetDynamicPstatesInfo, (DEVICE, nvmlGpuDynamicPstatesInfo_t *d), for (uint i = 0; i < NVML_MAX_GPU_UTILIZATIONS; i++) d->utilization[i] = (typeof(*d->utilization)){i < 2, 40 + i, 50 + i, 60 + i})

/* ---- heat ---- */

MOST(GetTemperatureV, (DEVICE, nvmlTemperature_t *t), VERSION(t, Temperature_v1); NEED(!t->sensorType, INVALID_ARGUMENT); t->temperature = 61)
MOST(GetTemperature, (DEVICE, nvmlTemperatureSensors_t sensor, uint *degrees), NEED(!sensor, INVALID_ARGUMENT); *degrees = 61)
MOST(GetTemperatureThreshold, (DEVICE, nvmlTemperatureThresholds_t type, uint *degrees), *degrees = 90 + type)
MOST(GetMarginTemperature, (DEVICE, nvmlMarginTemperature_t *t), VERSION(t, MarginTemperature_v1); t->marginTemperature = 29)
MOST(GetThermalSettings, (DEVICE, uint index, nvmlGpuThermalSettings_t *s), s->count = 2; for (int i = 0; i < 2; i++) s->sensor[i] = (typeof(*s->sensor)){CHOICE(1 + i), -40 - i, 120 + i, 50 + index, CHOICE(2 - i)})
MOST(GetCoolerInfo, (DEVICE, nvmlCoolerInfo_t *c), VERSION(c, CoolerInfo_v1); c->signalType = CHOICE(NVML_THERMAL_COOLER_SIGNAL_VARIABLE); c->target = CHOICE(NVML_THERMAL_COOLER_TARGET_GPU | NVML_THERMAL_COOLER_TARGET_POWER_SUPPLY))
GET(NumFans, uint, 2)
GET(FanSpeed, uint, 35)
FAN(GetFanSpeed_v2, (DEVICE, uint fan, uint *speed), *speed = 35 + fan)
FAN(GetTargetFanSpeed, (DEVICE, uint fan, uint *speed), *speed = 45 + fan)
FAN(GetFanControlPolicy_v2, (DEVICE, uint fan, nvmlFanControlPolicy_t *policy), *policy = CHOICE(fan))
MOST(GetFanSpeedRPM, (DEVICE, nvmlFanSpeedInfo_t *f), VERSION(f, FanSpeedInfo_v1); f->speed = 1500 + f->fan)
MOST(GetMinMaxFanSpeed, (DEVICE, uint *least, uint *most), *least = 30; *most = 100)
FAN(SetFanSpeed_v2, (DEVICE, uint fan, uint speed), CHANGED("fan %u at %u", fan, speed))
FAN(SetDefaultFanSpeed_v2, (DEVICE, uint fan), CHANGED("fan %u by itself", fan))

/* ---- links ---- */

#define PCI(p) NEED(!IS_SLICE, INVALID_ARGUMENT); strcpy(p->busId, buses[NUMBER(device)]); sscanf(p->busId, "%x:%x:%x", &p->domain, &p->bus, &p->device); p->pciDeviceId = 0x223110DE; p->pciSubSystemId = 0x147E10DE
ANY(GetPciInfoExt, (DEVICE, nvmlPciInfoExt_t *p), VERSION(p, PciInfoExt_v1); PCI(p); p->baseClass = 3; p->subClass = 128)
ANY(GetPciInfo_v3, (DEVICE, nvmlPciInfo_t *p), PCI(p))
GET(MaxPcieLinkGeneration, uint, 4)
GET(GpuMaxPcieLinkGeneration, uint, 5)
GET(CurrPcieLinkGeneration, uint, 6)
GET(MaxPcieLinkWidth, uint, 16)
GET(CurrPcieLinkWidth, uint, 8)
GET(PcieReplayCounter, uint, 9)
MOST(GetPcieThroughput, (DEVICE, nvmlPcieUtilCounter_t counter, uint *rate), *rate = counter == NVML_PCIE_UTIL_RX_BYTES ? 700 : 800)
MOST(GetNvLinkVersion, (DEVICE, uint link, uint *version), *version = CHOICE(NVML_NVLINK_VERSION_2_2 + link))
MOST(GetNvLinkState, (DEVICE, uint link, nvmlEnableState_t *state), *state = link == 1)
MOST(GetTopologyNearestGpus, (DEVICE, nvmlGpuTopologyLevel_t level, uint *count, nvmlDevice_t *devices), return list(count, devices, level / 20))
MOST(GetTopologyCommonAncestor, (DEVICE, nvmlDevice_t other, nvmlGpuTopologyLevel_t *level), *level = CHOICE(10 * NUMBER(other)))
MOST(GetP2PStatus, (DEVICE, nvmlDevice_t other, nvmlGpuP2PCapsIndex_t index, nvmlGpuP2PStatus_t *status), *status = CHOICE(index + (NUMBER(other) == BARE)))
MOST(GetCpuAffinityWithinScope, (DEVICE, uint size, unsigned long *set, nvmlAffinityScope_t scope), memset(set, 0, size * sizeof *set); set[0] = 5 << scope; if (size > 2) set[2] = 2)
MOST(GetMemoryAffinity, (DEVICE, uint size, unsigned long *set, nvmlAffinityScope_t scope), memset(set, 0, size * sizeof *set); set[0] = 2 << scope)
MOST(SetCpuAffinity, (DEVICE), CHANGED("bind to %d", NUMBER(device)))
MOST(ClearCpuAffinity, (DEVICE), CHANGED("unbind from %d", NUMBER(device)))

/* ---- MIG ---- */

ANY(IsMigDeviceHandle, (DEVICE, uint *is), *is = IS_SLICE)
MOST(GetMigMode, (DEVICE, uint *now, uint *pending), NEED(!IS_SLICE, INVALID_ARGUMENT); *now = IS(SPLIT); *pending = IS(FULL))
MOST(SetMigMode, (DEVICE, uint mode, nvmlReturn_t *activation), CHANGED("mig %d %u", NUMBER(device), mode); *activation = CHOICE(NVML_SUCCESS))
ANY(GetMaxMigDeviceCount, (DEVICE, uint *count), *count = IS(SPLIT) ? 3 : 0)
MOST(GetMigDeviceHandleByIndex, (DEVICE, uint index, nvmlDevice_t *slice), NEED(IS(SPLIT) && index < 3, INVALID_ARGUMENT); NEED(index != 1, NOT_FOUND); *slice = HANDLE(FIRST_SLICE + index / 2))
ANY(GetDeviceHandleFromMigDeviceHandle, (DEVICE, nvmlDevice_t *parent), NEED(IS_SLICE, INVALID_ARGUMENT); *parent = HANDLE(SPLIT))

/* ---- events ---- */

GET(SupportedEventTypes, u64, CHOICE(nvmlEventTypeXidCriticalError | nvmlEventTypeClock))
SYSTEM(EventSetCreate, (nvmlEventSet_t *set), fake_sets++; *set = HANDLE(77))
SYSTEM(EventSetFree, (nvmlEventSet_t set), NEED(NUMBER(set) == 77, INVALID_ARGUMENT); fake_sets--)
MOST(RegisterEvents, (DEVICE, u64 types, nvmlEventSet_t set), CHANGED("events %d %llu %d", NUMBER(device), types, NUMBER(set)))
SYSTEM(EventSetWait_v2, (nvmlEventSet_t set, nvmlEventData_t *e, uint milliseconds), NEED(!times_out(fake_event, milliseconds), TIMEOUT); *e = (nvmlEventData_t){HANDLE(SPLIT), fake_event, 79, 7, 8}; fake_event = 0)
SYSTEM(SystemEventSetCreate, (nvmlSystemEventSetCreateRequest_t *r), VERSION(r, SystemEventSetCreateRequest_v1); fake_sets++; r->set = HANDLE(88))
SYSTEM(SystemEventSetFree, (nvmlSystemEventSetFreeRequest_t *r), VERSION(r, SystemEventSetFreeRequest_v1); NEED(NUMBER(r->set) == 88, INVALID_ARGUMENT); fake_sets--)
SYSTEM(SystemRegisterEvents, (nvmlSystemRegisterEventRequest_t *r), VERSION(r, SystemRegisterEventRequest_v1); CHANGED("system events %llu %d", r->eventTypes, NUMBER(r->set)))
SYSTEM(SystemEventSetWait, (nvmlSystemEventSetWaitRequest_t *r), VERSION(r, SystemEventSetWaitRequest_v1); u64 (*pending)[2] = fake_system_events;
    NEED(!times_out(**pending, r->timeoutms) || !r->timeoutms, TIMEOUT);
    for (r->numEvent = 0; **pending && r->numEvent < r->dataSize; memmove(pending, pending + 1, 3 * sizeof *pending))
        r->data[r->numEvent++] = (nvmlSystemEventData_v1_t){pending[0][0], pending[0][1]})
