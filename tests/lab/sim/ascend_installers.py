"""Stand-ins for Huawei's `.run` files and for hccn_tool. They ask and answer as Huawei's sources and guides show."""

from __future__ import annotations

import hashlib
import re

LOG = "/var/log/stand-ins"
_HOME = "/usr/local/Ascend"
# The folder, the file with the version and its key, and a program.
_LAYOUT = {
    "driver": ("driver", "version.info", "Version=", "tools/upgrade-tool"),
    "firmware": ("firmware", "version.info", "Version=", "script/uninstall.sh"),
    "toolkit": ("ascend-toolkit/latest", "x86_64-linux/ascend_toolkit_install.info", "version=", "bin/atc"),
    "kernels": ("ascend-toolkit/latest/opp_kernel", "version.info", "Version=8.2.0.0.201\\nversion_dir=", "kernel/x"),
    "toolbox": ("toolbox/latest", "ascend_toolbox_install.info", "version=", "Ascend-DMI/bin/ascend-dmi"),
    "runtime": ("Ascend-Docker-Runtime", "ascend_docker_runtime_install.info", "version=v", "ascend-docker-runtime"),
}
# At the end of its input it asks again, for ever. A refusal is no failure.
_ASKS = """while :; do
    echo 'Do you accept the EULA to install it?[Y/N]'; read -r answer || :
    case $answer in [Yy]) break;; [Nn]) echo '[INFO] install cancelled, user declined EULA'; exit 0;; esac
done"""
_ASKS_UNLESS_QUIET = f'case " $* " in *" --quiet "*) ;; *) {_ASKS};; esac'
_HCCN_TOOL = f"""#!/bin/sh
live=/run/hccn/$2; mkdir -p $live; touch /etc/hccn.conf
put() {{ echo $2 > $live/$1; sed -i "/^$1_$chip=/d" /etc/hccn.conf; echo $1_$chip=$2 >> /etc/hccn.conf; }}
chip=$2
[ $chip -lt 8 ] || {{ echo 'Input parameter error!' >&2; exit 1; }}
[ $4 = -g ] || echo hccn_tool "$@" >> {LOG}
case $3$4 in
-ip-s) put address $6; put netmask $8; rm -f $live/gateway;;
-gateway-s) [ -e $live/address ] || exit 3; put gateway $6;;
-netdetect-s) put netdetect $6;;
-ip-g) [ -e $live/address ] || {{ echo 'Get ipconf failed, because no ip was preset there!' >&2; exit 13; }}
    echo ipaddr:$(cat $live/address); echo netmask:$(cat $live/netmask);;
-gateway-g) [ -e $live/gateway ] || {{ echo 'Get gateway failed, because no gateway was preset there!'; exit 2; }}
    echo "default gateway:$(cat $live/gateway), Iface:eth$chip";;
-netdetect-g) echo netdetect address: $(cat $live/netdetect 2>/dev/null || echo 0.0.0.0);;
esac
"""


def ascend_installer(folder, name):
    """Returns its entry for the role's variable."""
    kind, version = re.search(rf"({'|'.join(_LAYOUT)})[^_]*_([^_]+?)(_linux.*)?\.run", name).group(1, 2)
    home, info, key, program = _LAYOUT[kind]
    first = {
        "driver": "id HwHiAiUser",
        "toolkit": f"{_ASKS_UNLESS_QUIET}; rm -rf {_HOME}/{home}/opp_kernel",
        "kernels": f"{_ASKS_UNLESS_QUIET}; test -d {_HOME}/ascend-toolkit",
        "toolbox": _ASKS_UNLESS_QUIET,
        "runtime": _ASKS if int(version.partition(".")[0]) >= 26 else "",
    }
    last = {
        "driver": f"cat > $home/tools/hccn_tool <<'END'\n{_HCCN_TOOL}END\nchmod +x $home/tools/hccn_tool",
        "runtime": "mkdir -p /etc/docker; echo {} > /etc/docker/daemon.json",
    }
    (folder / name).write_text(f"""#!/bin/sh
set -e
{first.get(kind, "")}
echo {kind} {version} "$@" >> {LOG}
home={_HOME}/{home}
mkdir -p $home/script $(dirname $home/{program} $home/{info})
printf '{key}{version}\\n' > $home/{info}
printf '#!/bin/sh\\nrm -r %s\\n' $home > $home/script/uninstall.sh
touch $home/{program}
chmod +x $home/script/uninstall.sh $home/{program}
{last.get(kind, "")}
""")
    return listed(folder / name)


def listed(path):
    return {"path": str(path), "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
