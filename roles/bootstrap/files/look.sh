# shellcheck shell=sh
# Arguments: the oldest minor version, the folder of standalone builds, and the commands that Ansible or the user names.
# Describes each Python, and stops at the first that will do.

oldest=$1 folder=$2
shift 2

try() {
    # A command may have arguments, as `/usr/bin/env python3` has.
    # shellcheck disable=SC2086
    about=$(describe_python $1 2>/dev/null) || return 0
    say python "$1" "$about"
    minor=${about#3.}
    case $about in 3.*'|') [ "${minor%%.*}" -lt "$oldest" ] || exit 0 ;; esac
}

say node "$(uname -m)" "$(id -u)"
for named in "$@"; do try "$named"; done
seen=
for bin in /usr/bin /usr/local/bin "$folder"/python-*/bin "$folder"/python-*/*/bin "$folder"/python-*/*/*/bin \
    /usr/local/*/bin /opt/*/bin /opt/rh/*/root/usr/bin; do
    for program in "$bin"/python3.[0-9][0-9] "$bin"/python3.[0-9] "$bin"/python3; do
        [ -x "$program" ] || continue
        real=$(readlink -f "$program")
        case "$seen " in *" $real "*) continue ;; esac
        seen="$seen $real"
        if is_trusted "$real"; then try "$real"; else say untrusted "$real"; fi
    done
done
