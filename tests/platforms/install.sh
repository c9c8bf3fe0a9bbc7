#!/bin/sh
# Unpacks Wine 10, qemu and Deno's Windows and arm64 builds into a folder, and installs nothing on
# the machine. It needs npm, and Debian's apt with its keyring. Usage: install.sh FOLDER DENO_VERSION
set -eu
mkdir -p "$1"
cd "$1"
top=$PWD version=$2

for build in win32-x64 linux-arm64-glibc; do
  [ -d "deno-$build-$version" ] && continue
  tarball=$(npm pack --silent "@deno/$build@$version")
  tar -xzf "$tarball"
  rm "$tarball"
  chmod +x package/deno*
  mv package "deno-$build-$version"
done

[ -d debian ] && exit
# Debian 13 has Wine 10. It comes from the mirror that this machine uses for its own release.
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
[ -n "$mirror" ] || { echo "apt knows no Debian mirror; run apt-get update" >&2; exit 1; }
rm -rf apt
mkdir -p apt/lists/partial apt/archives/partial apt/none apt/root
: >apt/status
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >apt/sources
apt_here() {
  apt-get -qq -o Dir::State="$top/apt" -o Dir::State::status="$top/apt/status" \
    -o Dir::Cache="$top/apt" -o Dir::Etc::SourceList="$top/apt/sources" \
    -o Dir::Etc::SourceParts="$top/apt/none" -o Acquire::Languages=none "$@"
}
apt_here update
apt_here install --download-only --no-install-recommends --yes \
  wine wine64 dash coreutils qemu-user libc6-arm64-cross libgcc-s1-arm64-cross
for package in apt/archives/*.deb; do dpkg-deb --extract "$package" apt/root; done
# Installing would do this: Wine takes zlib for one of its own libraries if it has this mark.
zlib=apt/root/usr/lib/x86_64-linux-gnu/wine/x86_64-windows/zlib1.dll
cp apt/root/usr/x86_64-w64-mingw32/lib/zlib1.dll $zlib
printf 'Wine builtin DLL\0' | dd of=$zlib bs=1 seek=64 conv=notrunc status=none
mv apt/root debian
rm -rf apt
