// A stand-in for AMD's trace decoder. Whatever the bytes are, one wave runs straight through code
// object 1, and each instruction lasts as many cycles as its text has characters.
#include <stdint.h>

typedef struct {
    uint64_t address, code_object;
} pc_t;

typedef struct {
    pc_t pc;
    uint64_t time;
    uint8_t reserved, cu, simd, slot;
    uint32_t start : 1, later_flags : 31;
} occupancy_t;

typedef struct {
    uint32_t category : 8, stall : 24;
    int32_t duration;
    int64_t time;
    pc_t pc;
} instruction_t;

typedef struct {
    uint8_t cu, simd, slot, contexts;
    uint32_t reserved[3];
    int64_t begin, end;
    uint64_t state_count, instruction_count;
    void* states;
    instruction_t* instructions;
} wave_t;

enum { OUT_OF_RESOURCES = 2, INVALID_DATA = 4 };
enum { GENERATION, OCCUPANCY, WAVE = 3, INFO, DATA_LOST = 1 };

int rocprof_trace_decoder_parse_data(uint64_t (*read)(uint8_t**, uint64_t*, void*),
                                     int (*tell)(int, void*, uint64_t, void*),
                                     int (*ask)(char*, uint64_t*, uint64_t*, pc_t, void*), void* data) {
    uint8_t* bytes;
    uint64_t size;
    if (read(&bytes, &size, data) < 8 || bytes[0] != 0x11 || read(&bytes, &size, data)) return INVALID_DATA;
    tell(GENERATION, (void*)9, 0, data);
    instruction_t instructions[16];
    wave_t wave = {.cu = 1, .simd = 2, .slot = 3, .begin = 10, .end = 900, .instructions = instructions};
    for (pc_t pc = {0x100, 1}; wave.instruction_count < 16; pc.address += size) {
        char text[128];
        uint64_t room = 4;
        if (ask(text, &size, &room, pc, data) != OUT_OF_RESOURCES || ask(text, &size, &room, pc, data)) break;
        int64_t time = 100 * (wave.instruction_count + 1);
        instructions[wave.instruction_count++] = (instruction_t){6, 1, room, time, pc};
    }
    tell(WAVE, &wave, 1, data);
    occupancy_t events[] = {{{0x100, 1}, 10, 0, 1, 2, 3, 1, 0}, {{0x100, 1}, 900, 0, 1, 2, 3, 0, 5}};
    tell(OCCUPANCY, events, 2, data);
    return tell(INFO, &(int){DATA_LOST}, 1, data);
}
