# shellcheck shell=bash
# Starts the lab's hosts.
parts="$REPOSITORY/hack/lab.d"
# shellcheck source=hack/lab.d/kubeadm.sh
source "$parts/kubeadm.sh"
BALANCER=10.77.0.100
host() { "$parts/host.sh" "$@"; }
kubectl() { host in desk kubectl "$@"; }
number() { case $1 in cp) echo 10 ;; w?) echo "1${1#w}" ;; m?) echo "3${1#m}" ;; esac; }

# usage: start NAME...
start() {
  local name
  for name; do host up "$name" "$(number "$name")" systemd; done
}

# The admin's own machine. It has no container runtime, and has the programs that Slipway would otherwise fetch.
start_desk() {
  host up desk 8 bare
  host in desk rm -f /usr/bin/{containerd,ctr,runc,buildah,docker,kubeadm,kubelet}
  host in desk ln -s /opt/programs/{etcd/usr/bin/etcd,1.34.3/bin/kube-{apiserver,controller-manager}} /usr/bin/
  mkdir -p "$LAB/share/desk"
}

# It stands in front of every host that may become a member.
start_balancer() {
  host up balancer "${BALANCER##*.}" bare
  cat > "$LAB/hosts/balancer/etc/haproxy.cfg" <<- END
	global
	  maxconn 1000
	  nbthread 1
	defaults
	  mode tcp
	  retries 3
	  option redispatch 1
	  timeout connect 2s
	  timeout check 10s
	  timeout client 1h
	  timeout server 1h
	listen api
	  bind $BALANCER:6443
	  balance roundrobin
	  option httpchk GET /readyz
	  default-server check check-ssl verify none inter 1s fall 3 rise 1 on-marked-down shutdown-sessions
	$(for last in 2{1..3} 3{1..5}; do echo "  server $last 10.77.0.$last:6443"; done)
	END
  host in balancer haproxy -D -f /etc/haproxy.cfg
}
