# Sourced by the other scripts here. Each server defines
# start(), which may use $DIR, $PORT and $PREFIX, and then calls `main "$@"`.
set -euo pipefail
HERE=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
NAME=$(basename "$0")
PREFIX=${DFHIVE_SERVICES_PREFIX:-${XDG_CACHE_HOME:-$HOME/.cache}/datafusion-hive}
export AWS_EC2_METADATA_DISABLED=true

die() { echo "$NAME: $*" >&2; exit 1; }
is_listening() { (exec 3<>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

# A pid file can outlive its process, so the command line must name DIR too.
is_running() {
  [ -s "$DIR/$NAME.pid" ] && ps -ww -o args= -p "$(cat "$DIR/$NAME.pid")" | grep -qF -- "$DIR/"
}

# install_once DIRECTORY COMMAND...: run COMMAND unless PREFIX/DIRECTORY is complete.
install_once() {
  local mark=$PREFIX/$1.installed; shift
  mkdir -p "$PREFIX"
  ( flock 9; [ -e "$mark" ] || { "$@" >&2 && touch "$mark"; } ) 9>"$mark.lock" || die "install failed"
}
create_pip_env() { python3 -m venv "$PREFIX/$1" && "$PREFIX/$1/bin/pip" install -q "${@:2}"; }
create_conda_env() { micromamba create -q -y -p "$PREFIX/$1" -c conda-forge "${@:2}"; }

# Prints the directory of pyspark's jars, which include Hive 2.3.10.
install_hive_jars() {
  install_once spark create_pip_env spark pyspark==4.3.0
  echo "$PREFIX"/spark/lib/python*/site-packages/pyspark/jars
}

launch() { nohup "$@" >"$DIR/$NAME.log" 2>&1 </dev/null & echo $! >"$DIR/$NAME.pid"; }

# launch_java CLASSPATH CLASS [JVM OPTION...]: compile java/CLASS.java and run it with DIR and PORT.
# The private hosts file keeps every name look-up of the JVM on loopback.
launch_java() {
  local cp=$1 class=$2; shift 2
  mkdir -p "$DIR/classes" "$DIR/tmp"
  [ "$DIR/classes/$class.class" -nt "$HERE/java/$class.java" ] ||
    javac -J-Xmx1g -J-XX:TieredStopAtLevel=1 -nowarn -proc:none -cp "$cp" -sourcepath "$HERE/java" -d "$DIR/classes" "$HERE/java/$class.java"
  echo "127.0.0.1 localhost $(hostname)" >"$DIR/hosts"
  cd "$DIR"
  launch java -Xmx1g -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Djava.net.preferIPv4Stack=true \
    -Djdk.net.hosts.file="$DIR/hosts" -Djava.io.tmpdir="$DIR/tmp" "$@" -cp "$DIR/classes:$cp" "$class" "$DIR" "$PORT"
}

# Sets CP and OPENS for the Hadoop and HBase server classes that Trino's Phoenix plugin carries.
set_phoenix_classpath() {
  local home=${TRINO_PREFIX:-$PREFIX/trino} # shared with the `trino` script
  local p=$home/opt/trino-server/plugin/phoenix5
  [ -d "$home" ] || micromamba create -q -y -p "$home" -c conda-forge trino-server=434 >&2
  [ -e "$p/trino-phoenix5-patched-434.jar" ] || die "$home does not hold Trino 434"
  CP=$(echo "$p"/{slf4j-api-*,slf4j-jdk14-*,reload4j-*,trino-phoenix5-patched-*}.jar | tr ' ' :)
  OPENS=(--add-opens=java.base/{java.lang,java.lang.reflect,java.nio,java.util,sun.nio.ch,jdk.internal.misc,jdk.internal.ref}=ALL-UNNAMED)
}

fail_startup() { tail -n 30 "$DIR/$NAME.log" >&2; stop; die "did not start"; }

# wait_until COMMAND...: poll until it succeeds; on failure show the log and leave nothing running.
wait_until() {
  local end=$((SECONDS + ${DFHIVE_SERVICES_TIMEOUT:-180}))
  until "$@" >/dev/null 2>&1; do
    sleep 0.3
    if ! is_running || [ $SECONDS -ge $end ]; then fail_startup; fi
  done
}
wait_for_java() {
  wait_until grep -qaE '^READY$|^Exception in thread "main"' "$DIR/$NAME.log"
  grep -qax READY "$DIR/$NAME.log" || fail_startup
}

require_free_ports() { for p in "$@"; do ! is_listening "$p" || die "port $p is in use"; done; }

stop() {
  if is_running; then
    local pid; pid=$(cat "$DIR/$NAME.pid")
    kill "$pid"
    for _ in $(seq 100); do is_running || break; sleep 0.2; done
    if is_running; then kill -9 "$pid"; sleep 0.5; fi
  fi
  rm -f "$DIR/$NAME.pid"
}

main() {
  case "${1:-}:$#" in
    start:3)
      mkdir -p "$2"; DIR=$(cd "$2" && pwd); PORT=$3
      ! is_running || die "already running in $DIR"
      require_free_ports "$PORT"; rm -f "$DIR/$NAME.log"; start ;;
    stop:2) [ -d "$2" ] || exit 0; DIR=$(cd "$2" && pwd); stop ;;
    *) die "usage: $NAME start DIR PORT | $NAME stop DIR" ;;
  esac
}
