// A stand-in for NVIDIA's management library, with one card that answers as an H100 does. While the
// file FAULT_WHILE exists, the card is too hot and has a quarter of its clock. CARD_LANES and
// CARD_MEMORY_MHZ give it fewer lanes and a lower memory clock than it allows.

#include <stdlib.h>
#include <unistd.h>

#define ANSWER(name, type, value) int name(void *card, type *answer) { *answer = value; return 0; }

enum { MEMORY_CLOCK = 2, THERMAL_SLOWDOWN = 0x20 };

static int is_hot(void)
{
    return getenv("FAULT_WHILE") && !access(getenv("FAULT_WHILE"), F_OK);
}

static unsigned number(const char *name, unsigned usual)
{
    return getenv(name) ? atoi(getenv(name)) : usual;
}

int nvmlInit_v2(void) { return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 1; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **card) { *card = card; return 0; }
int nvmlDeviceGetTemperature(void *card, int sensor, unsigned *celsius) { *celsius = is_hot() ? 90 : 40; return 0; }

int nvmlDeviceGetClockInfo(void *card, int clock, unsigned *megahertz)
{
    *megahertz = clock == MEMORY_CLOCK ? number("CARD_MEMORY_MHZ", 2619) : is_hot() ? 495 : 1980;
    return 0;
}

int nvmlDeviceGetMaxClockInfo(void *card, int clock, unsigned *megahertz)
{
    *megahertz = clock == MEMORY_CLOCK ? 2619 : 1980;
    return 0;
}

ANSWER(nvmlDeviceGetMemoryBusWidth, unsigned, 5120)
ANSWER(nvmlDeviceGetMaxPcieLinkGeneration, unsigned, 5)
ANSWER(nvmlDeviceGetMaxPcieLinkWidth, unsigned, 16)
ANSWER(nvmlDeviceGetCurrPcieLinkGeneration, unsigned, 5)
ANSWER(nvmlDeviceGetCurrPcieLinkWidth, unsigned, number("CARD_LANES", 16))
ANSWER(nvmlDeviceGetPowerUsage, unsigned, 350500)
ANSWER(nvmlDeviceGetEnforcedPowerLimit, unsigned, 700000)
ANSWER(nvmlDeviceGetCurrentClocksThrottleReasons, unsigned long long, is_hot() ? THERMAL_SLOWDOWN : 0)
