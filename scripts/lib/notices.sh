#!/usr/bin/env bash
# notices.sh FOLDER FILE... writes into FOLDER the copyright notice of the package that each FILE came from, as NAME.txt.
# A file whose notice cannot be found is named in a warning, and in FOLDER/MISSING.txt.
set -euo pipefail
shopt -s nullglob
folder=$1
shift
mkdir -p "$folder"

# write_notice NAME TITLE TEXT_FILE... fails if there is no text.
write_notice() {
  (($# > 2)) && [[ -f $3 ]] || return 1
  { printf '%s\n\n' "$2" && cat "${@:3}"; } >"$folder/$1.txt"
}

# Debian's notices only point to the licences that many packages share, so those are appended.
from_debian() {
  local package=${debian_owner[${1#/usr}]:-} notice shared title
  notice=/usr/share/doc/${package%%:*}/copyright
  [[ -n $package && -f $notice ]] || return 1
  mapfile -t shared < <(grep -oE '/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]' "$notice" |
    xargs -r realpath --quiet --canonicalize-existing | sort -u)
  title=$(dpkg-query -W -f '${Package} ${Version}, from the source package ${source:Package}' "$package")
  write_notice "${package%%:*}" "$title" "$notice" "${shared[@]}"
}

# An environment has a record of each package, NAME-VERSION-BUILD.json, which lists its files and says where in the cache
# it was unpacked. A part of a split package, such as libfreetype6, may leave its licence to the whole, which is freetype.
from_conda() {
  local prefix=${1%/*} own package record unpacked texts
  while [[ -n $prefix && ! -d $prefix/conda-meta ]]; do prefix=${prefix%/*}; done
  [[ -n $prefix ]] && own=$(grep -rlF -m 1 "\"${1#"$prefix"/}\"" "$prefix/conda-meta") || return 1
  own=${own%%$'\n'*}
  package=$(basename "$own" .json)
  for record in "$own" "$prefix"/conda-meta/*.json; do
    [[ $record =~ ([^/]+)-([^-]+)-[^-]+$ && $package == *"${BASH_REMATCH[1]}"*"-${BASH_REMATCH[2]}-"* ]] || continue
    unpacked=$(sed -n 's/^ *"extracted_package_dir": "\(.*\)",\?$/\1/p' "$record")
    mapfile -t texts < <(find "$unpacked"/{info,share}/licenses -type f 2>/dev/null | sort)
    write_notice "${package%-*-*}" "$package, from conda-forge" "${texts[@]}" && return
  done
  return 1
}

# NVIDIA's installer leaves the licence at the top of the toolkit, and its wheels have it among their metadata.
from_cuda_toolkit() {
  local top=${1%/*}
  while [[ -n $top && ! -x $top/bin/nvcc ]]; do top=${top%/*}; done
  [[ -n $top ]] || return 1
  write_notice cuda-toolkit "NVIDIA's CUDA Toolkit" "$top"/EULA.tx[t] "$top"/*/nvidia_{cuda_runtime,nvtx}*/licenses/*
}

mapfile -t files < <(realpath -- "$@" | sort -u)

# dpkg is slow, so it is asked once. It may know a file under /lib that is really under /usr/lib.
declare -A debian_owner
while read -r package file; do
  debian_owner[${file#/usr}]=${package%:}
done < <(dpkg-query -S "${files[@]}" "${files[@]#/usr}" 2>/dev/null)

for file in "${files[@]}"; do
  from_debian "$file" || from_conda "$file" || from_cuda_toolkit "$file" ||
    echo "No copyright notice was found for $file; add it before you pass a package on." |
    tee -a "$folder/MISSING.txt" >&2
done
