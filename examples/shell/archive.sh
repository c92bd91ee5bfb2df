#!/bin/sh
# Stores each record's value in a file, and prints the file's path.
#
#   duly run -t orders -g archive --dead-letter orders.dlq -- examples/shell/archive.sh DIRECTORY
set -eu

if [ $# -ne 1 ]; then
    echo "usage: archive.sh DIRECTORY" >&2
    exit 78 # Fatal: duly stops.
elif [ ! -d "$1" ]; then
    echo "$1 is not a directory; is it mounted?" >&2
    exit 69 # Unavailable: duly waits, and blames no record.
elif [ -n "${DULY_TOMBSTONE-}" ]; then
    echo "a tombstone has nothing to archive" >&2
    exit 65 # Permanent: the record is dead-lettered.
fi

# A record that comes again replaces its own file, so a repeat does no harm. The id is opaque, and so
# is hashed before it names a file. Any other failure from here on is retried.
file=$1/$(printf %s "$DULY_ID" | sha256sum | cut -c 1-32)
cat >"$file.$$"
sync "$file.$$"
mv "$file.$$" "$file"
sync "$1"
printf '%s\n' "$file"
