// A stand-in for the OpenCL loader that passes every call on to the real one, and misbehaves as
// the environment says. opencl3 loads it through OPENCL_DYLIB_PATH.
//
//   FAULT          what goes wrong: see the uses of `is` below
//   FAULT_VALUE    its parameter
//   FAULT_TO       for `rewrite`, what FAULT_VALUE is replaced with in kernel sources
//   FAULT_IN       only in programs whose source holds this text
//   FAULT_DRIVER   only in workers whose driver's library has this text in its path
//   FAULT_ROUND    only in the workers with these numbers, as counted in the file FAULT_COUNTER
//   FAULT_WHILE    only while this file exists
//   FAULT_LIMITS   beside any fault, device queries and their answers, as in "0x1004=12 0x1002=0"
//   FAULT_CLOCK    likewise, the rate of the event clock
//   FAULT_NAME, FAULT_EXTENSIONS   likewise, the device's name and extensions

#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define REAL(name) ((typeof(&name))dlsym(loader, #name))

static void *loader;
static long this_round;
static double busy_since;
// Whether FAULT_IN leaves out the kernel that was launched last.
static int is_spared;

static int is(const char *fault);
static const char *variable(const char *name);

__attribute__((constructor)) static void load(void)
{
    if (is("ignores-icd"))
        setenv("OCL_ICD_VENDORS", variable("FAULT_VALUE"), 1);
    loader = dlopen("libOpenCL.so.1", RTLD_NOW);
    // A limit on file size that a test puts on the parent is not meant for the driver's cache.
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
}

static const char *variable(const char *name)
{
    return getenv(name) ? getenv(name) : "";
}

static double value(void)
{
    return atof(variable("FAULT_VALUE"));
}

static int is(const char *fault)
{
    return !strcmp(variable("FAULT"), fault) && strstr(variable("OCL_ICD_VENDORS"), variable("FAULT_DRIVER")) &&
           (!getenv("FAULT_WHILE") || !access(variable("FAULT_WHILE"), F_OK)) &&
           (!getenv("FAULT_ROUND") || strchr(variable("FAULT_ROUND"), '0' + this_round));
}

static int is_slowed(void)
{
    return is("slow") && !is_spared;
}

static int program_is_chosen(cl_program program)
{
    static char source[1 << 18];
    clGetProgramInfo(program, CL_PROGRAM_SOURCE, sizeof source, source, NULL);
    return strstr(source, variable("FAULT_IN")) != NULL;
}

static int kernel_is_chosen(cl_kernel kernel)
{
    cl_program program;
    clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof program, &program, NULL);
    return program_is_chosen(program);
}

static int dies_at(const char *place)
{
    return (is("abort") || is("hang")) && !strcmp(variable("FAULT_VALUE"), place);
}

// Has the parent take it that this worker has been silent for so long. The tests' timeout is 12 s.
static void skip_time(int seconds)
{
    dprintf(1, "\n\1clgauge {\"Silent\":{\"seconds\":%d}}\n", seconds);
}

static void die(void)
{
    fprintf(stderr, "injected fault in process %d\n", getpid());
    if (is("hang"))
        skip_time(12);
    while (is("hang"))
        pause();
    abort();
}

static double now_by(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static double now(void)
{
    return now_by(CLOCK_MONOTONIC);
}

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *platforms, cl_uint *count)
{
    if (dies_at("list"))
        die();
    return REAL(clGetPlatformIDs)(room, platforms, count);
}

static cl_device_id twins[2];

// Of two identical cards, the first drops out once FAULT_VALUE workers have opened one.
cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *devices, cl_uint *count)
{
    struct stat counter;
    if (is("twins"))
        REAL(clGetDeviceIDs)(platform, type, 2, twins, NULL);
    if (!is("twins") || stat(variable("FAULT_COUNTER"), &counter) || counter.st_size < value())
        return REAL(clGetDeviceIDs)(platform, type, room, devices, count);
    if (count)
        *count = 1;
    if (devices)
        *devices = twins[1];
    return CL_SUCCESS;
}

static cl_int reply(const char *text, size_t room, void *answer, size_t *size)
{
    if (size)
        *size = strlen(text) + 1;
    if (answer)
        strncpy(answer, text, room);
    return CL_SUCCESS;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info query, size_t room, void *answer, size_t *size)
{
    if (is("opencl-1.1") && query == CL_DEVICE_VERSION)
        return reply("OpenCL 1.1", room, answer, size);
    if (is("opencl-1.1") && query > CL_DEVICE_OPENCL_C_VERSION)
        return CL_INVALID_VALUE;
    if (is("name") && query == CL_DEVICE_NAME)
        return reply(variable("FAULT_VALUE"), room, answer, size);
    if (getenv("FAULT_NAME") && query == CL_DEVICE_NAME)
        return reply(variable("FAULT_NAME"), room, answer, size);
    if (getenv("FAULT_EXTENSIONS") && query == CL_DEVICE_EXTENSIONS)
        return reply(variable("FAULT_EXTENSIONS"), room, answer, size);
    if (is("twins") && query == CL_DEVICE_EXTENSIONS)
        return reply("cl_khr_device_uuid", room, answer, size);
    if (is("twins") && query == 0x106A)
        return reply(device == twins[0] ? "the first card " : "the second card", room, answer, size);
    const cl_int status = REAL(clGetDeviceInfo)(device, query, room, answer, size);
    char key[16];
    snprintf(key, sizeof key, "%#x=", query);
    const char *limit = strstr(variable("FAULT_LIMITS"), key);
    if (limit && answer) {
        const cl_ulong number = strtoull(limit + strlen(key), NULL, 0);
        memcpy(answer, &number, room < sizeof number ? room : sizeof number);
    }
    return status;
}

// A thread that never rests. It notes in the file FAULT_VALUE when it runs.
static void *spin(void *unused)
{
    for (FILE *log = fopen(variable("FAULT_VALUE"), "a");; usleep(200)) {
        fprintf(log, "%.6f\n", now_by(CLOCK_REALTIME));
        fflush(log);
    }
    return unused;
}

cl_context clCreateContext(const cl_context_properties *properties, cl_uint count, const cl_device_id *devices,
                           void(CL_CALLBACK *notify)(const char *, const void *, size_t, void *), void *data, cl_int *status)
{
    FILE *counter = fopen(variable("FAULT_COUNTER"), "a");
    if (counter) {
        fputc('.', counter);
        this_round = ftell(counter);
        fclose(counter);
    }
    // A card in exclusive mode admits one process. The lock ends with the process.
    if (is("exclusive") && flock(open(variable("FAULT_VALUE"), O_CREAT | O_RDWR, 0600), LOCK_EX | LOCK_NB)) {
        *status = CL_DEVICE_NOT_AVAILABLE;
        return NULL;
    }
    if (is("spin"))
        pthread_create(&(pthread_t){0}, NULL, spin, NULL);
    return REAL(clCreateContext)(properties, count, devices, notify, data, status);
}

cl_int clReleaseContext(cl_context context)
{
    if (dies_at("shutdown"))
        die();
    return REAL(clReleaseContext)(context);
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device, cl_command_queue_properties properties, cl_int *status)
{
    if (is("no-profiling") && properties & CL_QUEUE_PROFILING_ENABLE) {
        *status = CL_INVALID_QUEUE_PROPERTIES;
        return NULL;
    }
    return REAL(clCreateCommandQueue)(context, device, properties, status);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t bytes, void *host, cl_int *status)
{
    if (is("no-memory") && bytes > value()) {
        *status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
        return NULL;
    }
    return REAL(clCreateBuffer)(context, flags, bytes, host, status);
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **sources, const size_t *lengths, cl_int *status)
{
    char *source = strndup(sources[0], lengths[0]), *rewritten = NULL;
    const char *from = variable("FAULT_VALUE"), *found = strstr(source, from);
    if (is("rewrite") && found && strstr(source, variable("FAULT_IN")) &&
        asprintf(&rewritten, "%.*s%s%s", (int)(found - source), source, variable("FAULT_TO"), found + strlen(from)) < 0)
        abort();
    const char *text = rewritten ? rewritten : source;
    cl_program program = REAL(clCreateProgramWithSource)(context, count, &text, NULL, status);
    free(source);
    free(rewritten);
    return program;
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                      void(CL_CALLBACK *notify)(cl_program, void *), void *data)
{
    if (dies_at("build") && program_is_chosen(program))
        die();
    if (is("garbled-reply") && program_is_chosen(program) && write(1, "\n\1clgauge {\n", 12) < 0)
        abort();
    if (is("build-error") && program_is_chosen(program))
        return CL_BUILD_PROGRAM_FAILURE;
    if (is("opencl-1.1") && (strstr(options, "-cl-kernel-arg-info") || strstr(options, "-cl-std")))
        return CL_INVALID_BUILD_OPTIONS;
    if (is("chatter")) {
        fputs("chatter on stderr\n", stderr);
        fputs("chatter on stdout \xff\n{\"Opened\": without a newline", stdout);
        fflush(stdout);
    }
    return REAL(clBuildProgram)(program, count, devices, options, notify, data);
}

cl_int clGetProgramInfo(cl_program program, cl_program_info query, size_t room, void *answer, size_t *size)
{
    if (is("opencl-1.1") && query >= CL_PROGRAM_NUM_KERNELS)
        return CL_INVALID_VALUE;
    return REAL(clGetProgramInfo)(program, query, room, answer, size);
}

// A driver for OpenCL 1.1 has no entry for a later call, and the loader jumps there all the same.
#define SINCE_1_2(name)                                                                                      \
    static typeof(&name) choose_##name(void) { return is("opencl-1.1") ? (typeof(&name))die : REAL(name); } \
    typeof(name) name __attribute__((ifunc("choose_" #name)));
SINCE_1_2(clCreateSubDevices) SINCE_1_2(clRetainDevice) SINCE_1_2(clReleaseDevice) SINCE_1_2(clCreateImage)
SINCE_1_2(clCompileProgram) SINCE_1_2(clLinkProgram) SINCE_1_2(clGetKernelArgInfo) SINCE_1_2(clEnqueueFillBuffer)
SINCE_1_2(clEnqueueFillImage) SINCE_1_2(clEnqueueMigrateMemObjects) SINCE_1_2(clEnqueueMarkerWithWaitList)
SINCE_1_2(clEnqueueBarrierWithWaitList)

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info query, size_t room, void *answer, size_t *size)
{
    const cl_int status = REAL(clGetKernelWorkGroupInfo)(kernel, device, query, room, answer, size);
    if (is("small-kernel-group") && query == CL_KERNEL_WORK_GROUP_SIZE && answer)
        *(size_t *)answer = value();
    return status;
}

static size_t largest_argument;
static cl_uint last_number, queued_launches;

// Some faults make times up: FAULT_VALUE groups run at once, and take this long for a trip.
// Under `shared`, every launch waits for a turn and a long one takes twice as long. Under `uneven`, most
// launches wait as long, and none is interrupted. Under `late`, the host hears late of a long launch.
static const double TRIP = 50e-6, TURN = 1e-3, QUEUEING = 2.4e-3;
static double made_up_start, made_up_end, lateness;

static void make_up_times(cl_kernel kernel, size_t groups)
{
    const size_t waves = (groups + (size_t)value() - 1) / (size_t)value();
    double length = kernel_is_chosen(kernel) ? waves * last_number * TRIP * (is("wide") ? 8 : 1) : 1e-6;
    if (is("shared") && length > TURN)
        length *= 2;
    static int launches;
    made_up_start = now() + (is("shared") || (is("uneven") && launches++ % 5) ? QUEUEING : 0);
    made_up_end = made_up_start + length;
    lateness = is("late") && length > TURN ? TURN : 0;
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint place, size_t size, const void *argument)
{
    size_t bytes = 0;
    if (is("no-memory-at-use") && size == sizeof(cl_mem))
        clGetMemObjectInfo(*(cl_mem *)argument, CL_MEM_SIZE, sizeof bytes, &bytes, NULL);
    if (size == sizeof last_number && argument)
        last_number = *(cl_uint *)argument;
    if (place == 0 || bytes > largest_argument)
        largest_argument = bytes;
    return REAL(clSetKernelArg)(kernel, place, size, argument);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset, const size_t *items,
                              const size_t *group, cl_uint waits, const cl_event *wait_list, cl_event *event)
{
    size_t launched[3];
    memcpy(launched, items, dimensions * sizeof *items);
    if (dies_at("run") && kernel_is_chosen(kernel))
        die();
    if (is("endless") && kernel_is_chosen(kernel))
        skip_time(12);
    if ((is("small-kernel-group") || is("small-launch-group")) && group && *group > value())
        return CL_INVALID_WORK_GROUP_SIZE;
    if (is("no-memory-at-use") && largest_argument > value())
        return CL_MEM_OBJECT_ALLOCATION_FAILURE;
    if (is("launch-error") && kernel_is_chosen(kernel))
        return CL_INVALID_OPERATION;
    if (is("drop-items") && kernel_is_chosen(kernel) && group)
        *launched = (*items / *group + 1) / 2 * *group;
    static int is_compiled;
    if (is("late-compile") && kernel_is_chosen(kernel) && !is_compiled++)
        usleep(value());
    if (is("wide") || is("shared") || is("uneven") || is("late"))
        make_up_times(kernel, *items / *group);
    is_spared = is("slow") && getenv("FAULT_IN") && !kernel_is_chosen(kernel);
    if (!busy_since)
        busy_since = now();
    // The device idles between launches that are queued.
    if (is("gaps") && queued_launches++) {
        REAL(clFinish)(queue);
        for (const double end = now() + value() * 1e-6; now() < end;) {}
    }
    return REAL(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, launched, group, waits, wait_list, event);
}

// Large transfers move only the first half of every 64 KiB.
#define HALVED(bytes) (is("half-copies") && !blocking && bytes >= 1 << 20)
#define HALVES(bytes) (size_t[]){0, 0, 0}, (size_t[]){0, 0, 0}, (size_t[]){1 << 15, bytes >> 16, 1}, 1 << 16, 0, 1 << 16, 0

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t bytes, const void *host,
                            cl_uint waits, const cl_event *wait_list, cl_event *event)
{
    if (HALVED(bytes))
        return clEnqueueWriteBufferRect(queue, buffer, blocking, HALVES(bytes), host, waits, wait_list, event);
    return REAL(clEnqueueWriteBuffer)(queue, buffer, blocking, offset, bytes, host, waits, wait_list, event);
}

static int is_reading;

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t bytes, void *host,
                           cl_uint waits, const cl_event *wait_list, cl_event *event)
{
    is_reading = !blocking;
    if (HALVED(bytes))
        return clEnqueueReadBufferRect(queue, buffer, blocking, HALVES(bytes), host, waits, wait_list, event);
    return REAL(clEnqueueReadBuffer)(queue, buffer, blocking, offset, bytes, host, waits, wait_list, event);
}

void *clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, cl_map_flags flags, size_t offset, size_t bytes,
                         cl_uint waits, const cl_event *wait_list, cl_event *event, cl_int *status)
{
    void *mapped = REAL(clEnqueueMapBuffer)(queue, buffer, blocking, flags, offset, bytes, waits, wait_list, event, status);
    return is("null-map") ? NULL : mapped;
}

// Under `slow`, the chosen kernels take FAULT_VALUE times as long by both clocks.
cl_int clFinish(cl_command_queue queue)
{
    if (is("finish-early"))
        return clFlush(queue);
    // The download goes on, into the host's memory.
    if (is("finish-fails") && is_reading) {
        clFlush(queue);
        is_reading = 0;
        return CL_OUT_OF_RESOURCES;
    }
    const cl_int status = REAL(clFinish)(queue);
    if (is("slow-wait"))
        usleep(value());
    if (is("near-timeout")) {
        skip_time(11);
        usleep(20000);
        skip_time(0);
    }
    while (now() < made_up_end + lateness) {}
    if (is_slowed() && busy_since)
        for (const double end = busy_since + (now() - busy_since) * value(); now() < end;) {}
    if (is("gaps"))
        for (const double end = now() + value() * 1e-6; now() < end;) {}
    busy_since = queued_launches = 0;
    return status;
}

cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info query, size_t room, void *answer, size_t *size)
{
    if (is("events-reversed") && query >= CL_PROFILING_COMMAND_START)
        query = query == CL_PROFILING_COMMAND_START ? CL_PROFILING_COMMAND_END : CL_PROFILING_COMMAND_START;
    const cl_int status = REAL(clGetEventProfilingInfo)(event, query, room, answer, size);
    cl_ulong *time = answer;
    if (time && made_up_end)
        *time = 1e9 * (query == CL_PROFILING_COMMAND_END ? made_up_end : made_up_start);
    if (time && is("events-constant"))
        *time = query == CL_PROFILING_COMMAND_END ? 3 : 2;
    if (time && (is("events-scaled") || is_slowed()))
        *time *= value();
    if (time && getenv("FAULT_CLOCK"))
        *time *= atof(variable("FAULT_CLOCK"));
    if (time && is("events-coarse"))
        *time -= *time % (cl_ulong)value();
    return status;
}
