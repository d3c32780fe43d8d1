#!/bin/sh
# Starts ingest-gc with suitable JVM flags. Set JAVA_HOME to choose the Java installation, and JAVA_OPTS to add flags.

self=$0
while [ -L "$self" ]; do
    link=$(readlink "$self")
    case $link in
        /*) self=$link ;;
        *) self=$(dirname "$self")/$link ;;
    esac
done
case $self in
    */*) ;;
    *) self=./$self ;;
esac
home=$(CDPATH='' cd -P "${self%/*}/.." && pwd) || exit 1
jar=$home/ingest-gc.jar
if ! java=$(command -v "${JAVA_HOME:+$JAVA_HOME/bin/}java"); then
    echo "ingest-gc: found no Java; install Java 17 or later, or set JAVA_HOME" >&2
    exit 2
fi

# Use a UTF-8 locale if the locale is unset, C or POSIX. Java would otherwise decode its arguments as ASCII.
case ${LC_ALL:-${LC_CTYPE:-${LANG:-C}}} in
    C | POSIX) export LC_ALL=C.UTF-8 ;;
esac

# Choose the default JVM flags. A small heap is enough, because memory use does not grow with the size of the tables.
# The optimising compiler is disabled, because a run is too short to benefit from it.
#
# If the user's options select a garbage collector or a heap size, the corresponding default is omitted. The JVM would
# refuse to start with two collectors, or with an initial heap larger than the maximum. If the user's options name an
# options file, both defaults are omitted, because the file could set either.
flags='-XX:TieredStopAtLevel=1 -XX:-UsePerfData'
given=" $JAVA_OPTS $JAVA_TOOL_OPTIONS $JDK_JAVA_OPTIONS $_JAVA_OPTIONS"
case $given in
    *' @'* | *-XX:Flags=* | *-XX:VMOptionsFile=*) given='-XX:+UseGC -Xmx' ;;
esac
case $given in
    *-XX:+Use*GC* | *-XX:+AggressiveHeap*) ;;
    *) flags="$flags -XX:+UseSerialGC" ;;
esac
case $given in
    *-Xm[nsx]* | *HeapSize=* | *NewSize=* | *RAM* | *-XX:+AggressiveHeap*) ;;
    *) flags="$flags -Xmx128m" ;;
esac

# A class-data cache halves the start-up time. The cache contains code that the JVM runs, so it is used only if other
# users cannot modify it.
#
# is_private succeeds if only the current user and root can write to the directory $1, the cache in it, and every
# ancestor directory. Other users may have write access to an ancestor that has the sticky bit, such as /tmp.
is_private() {
    path=$(CDPATH='' cd -P "$1" 2>/dev/null && pwd) || return 1
    set -- "$path"
    [ ! -e "$path/classes.jsa" ] || set -- "$@" "$path/classes.jsa"
    while path=${path%/*}; [ -n "$path" ]; do set -- "$@" "$path/."; done
    exposed=$(find "$@" /. -prune \( -type l -o ! -user "$(id -u)" ! -user 0 \
        -o \( -perm -020 -o -perm -002 \) ! \( -name . -perm -1000 \) \) -print 2>&1) && [ -z "$exposed" ]
}

# Succeeds if the file $1 exists and has the same modification time as the file $2. The cache directory contains two
# marker files, `jar` and `java`. Their modification times are copied from the jar and the Java executable for which the
# cache was created.
has_time_of() {
    [ -e "$1" ] && ! [ "$1" -nt "$2" ] && ! [ "$1" -ot "$2" ]
}

# stamp prints the expected contents of the marker file `java`: the Java version and the size of the cache. The version
# is included because the Java executable may be a shim that does not change when Java is upgraded. The size is included
# because the JVM crashes on a truncated cache.
version=$(unset JDK_JAVA_OPTIONS; "$java" -fullversion 2>&1 </dev/null)
stamp() {
    echo "$version $({ wc -c <"$1/classes.jsa"; } 2>/dev/null)"
}

is_current() {
    has_time_of "$1/jar" "$jar" && has_time_of "$1/java" "$java" && is_private "$1" &&
        [ "$(cat "$1/java" 2>/dev/null)" = "$(stamp "$1")" ]
}

# Creates the cache and its marker files in the directory $1. The marker files are written even if this JVM cannot
# create a cache, so that the attempt is not repeated at every start.
make_cache() {
    (umask 022 && mkdir -p "$1" && [ -w "$1" ] && is_private "$1" || exit 1
    rm -f "$1/classes.jsa" "$1/java"
    "$java" $flags -Xshare:dump -XX:SharedClassListFile="$home/classes.list" -XX:SharedArchiveFile="$1/$$.tmp" -cp "$jar" &&
        mv -f "$1/$$.tmp" "$1/classes.jsa"
    rm -f "$1/$$.tmp"
    stamp "$1" >"$1/java" && touch -r "$jar" "$1/jar" && touch -r "$java" "$1/java") >/dev/null 2>&1 </dev/null
}

own=${XDG_CACHE_HOME:-${HOME:-/nonexistent}/.cache}/ingest-gc
cache=
for step in is_current make_cache; do
    for folder in "$home/cache" "$own"; do
        if [ -z "$cache" ] && "$step" "$folder"; then
            cache=$folder/classes.jsa
        fi
    done
done

set -f
set -- $JAVA_OPTS -jar "$jar" "$@"
if [ -n "$cache" ] && [ -r "$cache" ]; then
    set -- -XX:SharedArchiveFile="$cache" -Xshare:auto "$@"
fi
# Turn off the JVM's logging, and send its other messages to standard error. By default the JVM writes its warnings and
# errors to standard output, where they would be mixed with the command's output.
exec "$java" $flags -Xlog:disable -XX:+DisplayVMOutputToStderr "$@"
