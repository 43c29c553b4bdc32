#!/bin/sh
# Stands in for python3 and rocprofv3 in the manual's commands. It only starts the program.
exec ./train
