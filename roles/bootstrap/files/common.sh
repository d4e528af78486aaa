# shellcheck shell=sh
# Sent before each other script. Only the lines that `say` prints are read, since a login may print anything.

say() { (IFS='|'; printf '\naccel-fleet|%s\n' "$*"); }
has() { command -v "$1" >/dev/null 2>&1; }
last_lines() { printf '%s\n' "$1" | tail -n 4 | tr '\r\n|' '   '; }

# Prints the version, and the modules that it lacks. A Python that was compiled by hand often lacks some.
describe_python() {
    "$@" -E -B -c '
import sys
lacking = []
for name in ("json", "zlib", "ctypes", "ssl"):
    try:
        __import__(name)
    except Exception:
        lacking.append(name)
sys.stdout.write("%d.%d.%d|" % sys.version_info[:3] + " ".join(lacking))'
}

# Root must not run a program that it merely came across, if someone else can replace it.
is_trusted() {
    part=$1
    while [ -n "$part" ]; do
        [ -z "$(find "$part" -prune \( \( ! -user 0 ! -user "$(id -u)" \) \
            -o ! -perm -1000 \( -perm -002 -o -perm -020 ! -group 0 \) \) -print)" ] || return 1
        part=${part%/*}
    done
}

exec </dev/null
export LC_ALL=C
umask 022
cd / || exit 1
