# shellcheck shell=bash
# What the other scripts share.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

say() { printf '%s\n' "$*" >&2; }

have() { command -v "$1" >/dev/null 2>&1; }

need_rust() {
    have cargo && sort -VC <<<"1.100"$'\n'"$(rustc --version | cut -d ' ' -f 2)" && return
    say "This needs Rust 1.100 or later. Get it from https://rustup.rs, or with 'rustup update', and run this again."
    exit 2
}

# Installs those of the Debian packages that are missing, and says so first. On other systems it
# names them and fails.
install_packages() {
    if ! have apt-get; then
        say "This needs your system's equivalents of these Debian packages: $*"
        return 1
    fi
    local missing=() sudo=() package
    for package in "$@"; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "Installing with apt-get: ${missing[*]}"
    ((EUID == 0)) || sudo=(sudo)
    "${sudo[@]}" apt-get update -qq >&2 &&
        "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Installs packages from conda-forge into a folder of their own: from_conda_forge FOLDER PACKAGE...
from_conda_forge() {
    say "Installing ${*:2} from conda-forge into $1"
    micromamba create --yes --quiet --prefix "$1" --channel conda-forge "${@:2}" >&2
}

# Runs cargo on this project, from any folder.
cargo_here() { cargo "$1" --manifest-path "$root/Cargo.toml" --locked "${@:2}"; }

# Whether this is Debian itself. Its packages differ on systems that are derived from it.
on_debian() { grep -qsx ID=debian /etc/os-release; }

# [ARCHITECTURE=arm64] unpack_packages FOLDER RELEASE PACKAGE...
# Unpacks packages of a Debian release into a new folder, with all that they depend on. They come
# from the system's own mirror, and the system stays as it is. If the folder exists, nothing happens.
unpack_packages() {
    local folder=$1 release=$2 mirror state package
    [[ -d $folder ]] && return
    say "Unpacking from Debian $release into $folder: ${*:3}"
    # A fresh machine has no lists yet, so apt is asked where it would fetch them.
    # shellcheck disable=SC2016 # apt fills the field in.
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' \
        "Release: $(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" | sed -n 1p)
    state=$(mktemp -d)
    mkdir -p "$folder.partial" "$state"/{lists,archives}/partial "$state/parts"
    echo "deb $mirror $release main" >"$state/sources.list"
    local apt=(apt-get -qq -o "Dir::Etc::SourceList=$state/sources.list" -o "Dir::Etc::SourceParts=$state/parts"
        -o "Dir::State::Lists=$state/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$state"
        -o Debug::NoLocking=1 -o APT::Sandbox::User=root
        -o "APT::Architecture=${ARCHITECTURE:-amd64}" -o "APT::Architectures=${ARCHITECTURE:-amd64}")
    "${apt[@]}" update >&2
    "${apt[@]}" install --yes --download-only --no-install-recommends "${@:3}" >&2
    for package in "$state"/archives/*.deb; do
        dpkg-deb --extract "$package" "$folder.partial"
    done
    mv "$folder.partial" "$folder"
    rm -r "$state"
}
