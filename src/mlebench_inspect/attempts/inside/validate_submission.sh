#!/bin/sh
# Usage: validate_submission.sh [FILE]
# Says whether a submission is valid. Exit status: 0 if it is, 1 if it is not, 2 if it could not be checked.
requests=@REQUESTS@
file=${1:-@SUBMISSION@}
case $file in /*) ;; *) file=$PWD/$file ;; esac

if ! { mkdir -p "$requests" && call=$(mktemp "$requests/XXXXXXXX") && printf %s "$file" > "$call" && mv "$call" "$call.ask"; }; then
    echo "The validator cannot write to $requests. Is the disk full?" >&2
    exit 2
fi
trap 'rm -f "$call.ask" "$call.answer"' EXIT
while [ -e "$call.ask" ]; do sleep 0.1; done

if [ ! -s "$call.answer" ]; then
    echo "The validator could not write its answer to $requests. Is the disk full?" >&2
    exit 2
fi
tail -n +2 "$call.answer"
exit "$(head -n 1 "$call.answer")"
