# What the scripts of this folder share. A target is one of those in toolchain.cmake.
# shellcheck shell=bash disable=SC2034

here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
root=$(realpath "$here/../..")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/ckptview-dev/release
packages=$root/build/packages
version=$(sed -n 's/^project(ckptview VERSION \([0-9.]*\) .*/\1/p' "$root/CMakeLists.txt")
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
export CKPTVIEW_RELEASE_CACHE=$cache

say() {
    printf '==> %s\n' "$*" >&2
}

fail() {
    say "$@"
    exit 1
}

# apt-get with lists of its own, which add the sources and arm64 of the system's Debian mirrors.
own_apt() {
    local state=$cache/apt
    local options=(-qq -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=-
        -o Dir::State::Lists="$state/lists" -o Dir::State::Status=/dev/null -o Dir::Cache="$state"
        -o APT::Architectures::=arm64 -o APT::Sandbox::User=root)
    if [[ -z $(find "$state/updated" -mtime -1 2>/dev/null) ]]; then
        mkdir -p "$state/lists/partial"
        # shellcheck disable=SC2016
        apt-get indextargets --format '$(REPO_URI) $(RELEASE) $(COMPONENT)' \
            'Origin: Debian' 'Identifier: Packages' | sort -u | sed 'h; s/^/deb /p; g; s/^/deb-src /' >"$state/sources.list"
        apt-get "${options[@]}" update >&2
        touch "$state/updated"
    fi
    apt-get "${options[@]}" "$@" >&2
}

# debian source|binary PACKAGE prints the folder that holds the package, unpacked and patched.
debian() (
    set -e
    local folder=$cache/$1/${2/:/-}
    if [[ ! -d $folder ]]; then
        rm -rf "$folder.part"
        mkdir -p "$folder.part"
        cd "$folder.part"
        if [[ $1 == source ]]; then
            own_apt source --only-source --download-only "$2" || {
                say "The mirror lacks the newest source of $2; taking that of Debian's last point release"
                own_apt source --only-source --download-only "$2/$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)"
            }
            dpkg-source --no-check -x ./*.dsc tree >/dev/null
        else
            own_apt download "$2"
            dpkg-deb -x ./*.deb tree
        fi
        mv tree "$folder"
        rm -r "$folder.part"
    fi
    echo "$folder"
)

# configure TARGET SOURCE BUILD [OPTION...]
configure() {
    cmake -S "$2" -B "$3" -G Ninja --log-level=NOTICE -Wno-dev --no-warn-unused-cli \
        --toolchain "$here/toolchain.cmake" -DCKPTVIEW_TARGET="$1" \
        -DCMAKE_BUILD_TYPE=Release -DCMAKE_{C,CXX}_FLAGS_RELEASE="-O2 -DNDEBUG" \
        -DCMAKE_{C,CXX}_FLAGS="-ffile-prefix-map=$root/= -ffile-prefix-map=$cache/=" \
        -DCMAKE_INSTALL_PREFIX="$cache/$1/prefix" -DCMAKE_INSTALL_LIBDIR=lib "${@:4}"
}

# licences TARGET FOLDER [DEBIAN_PACKAGE...] collects ours, the libraries' and those of the named runtimes.
licences() {
    mkdir -p "$2"
    cp "$cache/$1"/prefix/licences/* "$2"
    cp "$cache/$1/build/packaging/copyright" "$2/ckptview.txt"
    cp "$here/licences.txt" "$2/README.txt"
    local name
    for name in "${@:3}"; do
        cp "/usr/share/doc/$name/copyright" "$2/$name.txt"
    done
    # Debian's notices only point to these texts.
    for name in /usr/share/common-licenses/*-[0-9]*; do
        if grep -qsF "$name" "$2"/*; then cp "$name" "$2/${name##*/}.txt"; fi
    done
}

# shared_files FOLDER adds what the window looks for beside itself: the sample, and the programs for hosts.
shared_files() {
    local architecture
    for architecture in x86_64 aarch64; do
        install -D "$packages/ckptview-cli-$version-linux-$architecture" "$1/share/ckptview/hosts/ckptview-cli-linux-$architecture"
    done
    cp -r "$root/resources/sample" "$1/share/ckptview"
    licences linux-x86_64 "$1/licences" libc6 libstdc++6
}

# A folder away from the checkout that is removed at the end, in $scratch.
use_scratch() {
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
}
