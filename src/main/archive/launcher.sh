#!/bin/sh
# Runs ingest-gc with the JVM flags that suit it. JAVA_HOME chooses the Java, and JAVA_OPTS adds flags.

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

# Without a locale, Java reads its arguments as ASCII.
case ${LC_ALL:-${LC_CTYPE:-${LANG:-C}}} in
    C | POSIX) export LC_ALL=C.UTF-8 ;;
esac

# Memory does not grow with the tables, and a run is over before the optimising compiler pays for itself. The JVM refuses
# two collectors, or a heap that starts above its limit, so options of the user's own replace ours. So does a file of them.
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

# A class-data cache halves the start-up time. It is code that the JVM runs, so nobody but this user and root may be able
# to write it, its folder, or any folder above that. A sticky folder such as /tmp may be above it.
is_private() {
    path=$(CDPATH='' cd -P "$1" 2>/dev/null && pwd) || return 1
    set -- "$path"
    [ ! -e "$path/classes.jsa" ] || set -- "$@" "$path/classes.jsa"
    while path=${path%/*}; [ -n "$path" ]; do set -- "$@" "$path/."; done
    exposed=$(find "$@" /. -prune \( -type l -o ! -user "$(id -u)" ! -user 0 \
        -o \( -perm -020 -o -perm -002 \) ! \( -name . -perm -1000 \) \) -print 2>&1) && [ -z "$exposed" ]
}

# Two files have the times of the jar and the Java for which the cache was made.
has_time_of() {
    [ -e "$1" ] && ! [ "$1" -nt "$2" ] && ! [ "$1" -ot "$2" ]
}

# The second also has the Java's version, since `java` may be a shim that never changes, and the cache's size, since the JVM
# crashes on a cache that was cut short.
version=$(unset JDK_JAVA_OPTIONS; "$java" -fullversion 2>&1 </dev/null)
stamp() {
    echo "$version $({ wc -c <"$1/classes.jsa"; } 2>/dev/null)"
}

is_current() {
    has_time_of "$1/jar" "$jar" && has_time_of "$1/java" "$java" && is_private "$1" &&
        [ "$(cat "$1/java" 2>/dev/null)" = "$(stamp "$1")" ]
}

# If this Java cannot make a cache, the two files still keep it from being tried at every start.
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
# The JVM writes its own warnings and errors to standard output, where they would spoil a result.
exec "$java" $flags -Xlog:disable -XX:+DisplayVMOutputToStderr "$@"
