#!/bin/bash
# The other end of BashContext in piped.py.

warren_cells=$1
warren_reports=$2
set --

# Leaves the cell, or the function that it is in. Between cells there is nothing to leave.
trap 'return 130 2>/dev/null' INT

while IFS= read -r -u "$warren_cells" warren_cell; do
    warren_status=0
    # shellcheck source=/dev/null
    source "$warren_cell" || warren_status=$?
    if ((warren_status == 0)); then
        echo '[]'
    else
        printf '[{"type":"error","name":"ExitStatus","value":"%d","traceback":""}]\n' "$warren_status"
    fi >&"$warren_reports"
done
