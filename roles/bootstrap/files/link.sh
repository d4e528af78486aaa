# shellcheck shell=sh
# Arguments: `check` or `install`, the interpreter, the link, and the folder of standalone builds.
# It replaces nothing but its own link to a build that has been removed.

mode=$1 program=$2 link=$3 folder=$4

[ -w "${link%/*}" ] || exit 0
if [ -e "$link" ] || [ -L "$link" ]; then
    case $(readlink "$link") in
        "$program") ;; # the same build, unpacked again
        "$folder"/python-*) [ ! -e "$link" ] || exit 0 ;;
        *) exit 0 ;;
    esac
fi
if [ "$mode" = check ] || ln -sfn "$program" "$link"; then say linked; fi
