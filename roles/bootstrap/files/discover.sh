# shellcheck shell=sh
# Arguments: the names that Ansible's discovery tries. Like it, this runs as the login user.

say path "$PATH"
for name in "$@"; do
    if found=$(command -v "$name"); then say found "$name" "$found"; fi
done
