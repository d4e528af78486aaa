# shellcheck shell=sh
# Arguments: the archive, its SHA-256, the folder that it becomes, and the interpreter's path in it.
# The folder appears only when its Python has run. Otherwise nothing stays, not even a parent folder.

archive=$1 sha256=$2 target=$3 program=$4
parent=${target%/*} staging=$target.part
existing=$parent
while [ ! -d "$existing/" ]; do existing=${existing%/*}; done

clean_up() {
    rm -rf "$staging"
    while [ "$parent" != "$existing" ] && rmdir "$parent" 2>/dev/null; do parent=${parent%/*}; done
}
fail() {
    say failed "$1" "$(last_lines "$said")"
    exit 1
}
extract() {
    if has tar; then
        tar -xf "$archive" -C "$staging" --no-same-owner
        return
    fi
    # A minimal RHEL has no tar, but its own old Python.
    old=$(command -v python3 || echo /usr/libexec/platform-python)
    "$old" -E -m tarfile -e "$archive" "$staging" && chown -hR "$(id -u):$(id -g)" "$staging"
}
trap clean_up EXIT
trap 'exit 1' HUP INT TERM PIPE

said=$(readlink -f "$existing/")
is_trusted "$said" || fail folder
said=$(sha256sum 2>&1 <"$archive")
[ "${said%% *}" = "$sha256" ] || fail transfer
said=$({ rm -rf "$staging" && mkdir -p "$staging" && extract && chmod -R a+rX,go-w,ug-s "$staging"; } 2>&1) || fail unpack
said=$(describe_python "$staging/$program" 2>&1) || fail run
case $said in *'|') ;; *) said=${said##*|} && fail modules ;; esac
said=$({ rm -rf "$target" && mv "$staging" "$target"; } 2>&1) || fail unpack
# Under SELinux, systemd starts the agent only from a file with a program's label.
if has restorecon; then restorecon -R "$target" >/dev/null 2>&1; fi
say unpacked
