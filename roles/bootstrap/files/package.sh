# shellcheck shell=sh
# Arguments: `check` or `install`, the seconds that a download may take, and the packages, best first.
# Installs the first that the node's repositories offer, unless that would change the system's own Python.

mode=$1 seconds=$2
shift 2
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1

attempt() {
    said=$("$@" 2>&1) && return 0
    if [ $? = 124 ]; then said="No answer within $seconds s."; fi
    say failed "$manager" "$(last_lines "$said")"
    return 1
}

# Only downloads have a deadline: a package manager must not be killed while it installs.
install_with() {
    only_download=$1
    shift
    [ "$mode" = check ] && return 0
    attempt timeout "$seconds" "$@" "$only_download" && attempt "$@"
}

with_apt() {
    manager=apt
    [ "$mode" = check ] || attempt timeout "$seconds" apt-get update -qq
    offered=$(apt-cache pkgnames python3)
    for name in "$@"; do
        # apt would read a name that it does not know as a regular expression.
        printf '%s\n' "$offered" | grep -qxF "$name" || continue
        plan=$(apt-get install --simulate --no-remove --no-install-recommends "$name" 2>&1) || continue
        if printf '%s\n' "$plan" | grep -qE '^Inst python3(-minimal)? \['; then
            say failed apt "$name would replace the system's python3."
        elif printf '%s\n' "$plan" | grep -qF "Inst $name "; then
            install_with --download-only apt-get install -y -qq --no-remove --no-install-recommends \
                -o "DPkg::Lock::Timeout=$seconds" "$name"
            return
        fi
    done
    return 1
}

with_dnf() {
    manager=dnf
    # By name: `dnf install` also takes a newer python3 that provides the name.
    attempt timeout "$seconds" dnf -q -y repoquery --available --queryformat '%{name}\n' "$@" || return 1
    offered=$said
    for name in "$@"; do
        printf '%s\n' "$offered" | grep -qxF "$name" || continue
        rpm -q "$name" >/dev/null 2>&1 && continue
        install_with --downloadonly dnf -q -y install --setopt=install_weak_deps=False --setopt=obsoletes=False \
            --exclude=python3,python3-libs,platform-python "$name"
        return
    done
    return 1
}

before=$(readlink -e /usr/bin/python3)
if { has apt-get && with_apt "$@"; } || { has dnf && with_dnf "$@"; }; then say package "$name"; fi
# On RHEL 8 each Python is an alternative for python3, and a new one can outrank the present one.
if [ -n "$before" ] && [ "$before" != "$(readlink -e /usr/bin/python3)" ]; then
    said=$(update-alternatives --set python3 "$before" 2>&1) || say replaced "$before" "$(last_lines "$said")"
fi
