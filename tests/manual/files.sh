#!/bin/sh
# Makes, in the working folder, the programs and the files that the manual's commands name.
set -eu

build() {
    # shellcheck disable=SC2046 # Each flag is a word.
    cc -Wall -Wextra -Werror "${0%/*}/train.c" $(pkg-config --cflags --libs rocprof) \
        -L"$ROCM_PATH/lib" -lamdhip64 "$@"
}
build -DSTEPS=8 -DREST=0 -o train
# It runs for half a minute, unless it is killed.
build -DSTEPS=3000 -DREST=10000 -o server
mpicc -Wall -Wextra -Werror "${0%/*}/solver.c" -o solver

ROCPROF_RS_OUTPUT=train.rocprof ./train
mpirun -n 2 rocprof-rs run --quiet -o 'job/%rank%.rocprof' -- ./solver
mpirun -n 4 rocprof-rs run --quiet -o 'larger-job/%rank%.rocprof' -- ./solver

# Runs with fixed times, so that the gate passes however busy the machine is.
mkdir main branch
for run in main/1 branch/1; do
    echo Kernel_Name,Start_Timestamp,End_Timestamp >1_kernel_trace.csv
    for step in $(seq 20); do echo "spin,${step}000000,${step}500000"; done >>1_kernel_trace.csv
    rocprof-rs convert 1_kernel_trace.csv -o $run.rocprof
done
rm 1_kernel_trace.csv

echo 'pmc: SQ_WAVES SQ_INSTS_VALU' >pmc.txt
cat >counters.csv <<'END'
Dispatch_Id,SQ_WAVES,SQ_INSTS_VALU,TCC_EA0_RDREQ
1,64,1280,32
END
cat >counter_defs.yaml <<'END'
SQ_WAVES: {architectures: {gfx942: {block: SQ, event: 4}}}
SQ_INSTS_VALU: {architectures: {gfx942: {block: SQ, event: 26}}}
TCC_EA0_RDREQ: {architectures: {gfx942: {block: TCC, event: 38}}}
SQ_WAVES_sum: {architectures: {gfx942: {expression: "reduce(SQ_WAVES,sum)"}}}
FETCH_SIZE: {architectures: {gfx942: {expression: "reduce(TCC_EA0_RDREQ,sum)*64/1024"}}}
END
