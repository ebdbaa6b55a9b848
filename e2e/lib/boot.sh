# shellcheck shell=bash disable=SC2154 # the variables are from common.sh and config.sh
# The sandbox's first process, which starts the parts of Kubernetes in order.

daemon() { "$@" &>"$state/logs/$1.log" & }

# As daemon, for one that a scenario may kill by the id in /run/NAME.pid.
revived() {
  while :; do
    "$@" &>>"$state/logs/$1.log" &
    echo $! >"/run/$1.pid"
    wait $! || sleep 1
  done &
}

start_api() {
  # On tmpfs, etcd never waits for a disk.
  daemon etcd --data-dir=/run/etcd --listen-peer-urls=http://127.0.0.1:2380 \
    --listen-client-urls=http://127.0.0.1:2379 --advertise-client-urls=http://127.0.0.1:2379
  revived kube-apiserver --etcd-servers=http://127.0.0.1:2379 --cert-dir=/run/kubernetes \
    --advertise-address="$node_address" --service-cluster-ip-range="$service_range" \
    --tls-cert-file=pki/server.crt --tls-private-key-file=pki/server.key \
    --client-ca-file=pki/ca.crt --authorization-mode=RBAC \
    --service-account-issuer=https://kubernetes.default.svc \
    --service-account-key-file=pki/tokens.key --service-account-signing-key-file=pki/tokens.key \
    --kubelet-client-certificate=pki/admin.crt --kubelet-client-key=pki/admin.key \
    --kubelet-preferred-address-types=InternalIP
}

start_controllers() {
  local alone=(--kubeconfig=kubeconfig --leader-elect=false --secure-port=0)
  # Scenarios make and delete namespaces faster than the default request rate allows.
  daemon kube-controller-manager "${alone[@]}" --kube-api-qps=400 --kube-api-burst=800 \
    --root-ca-file=pki/ca.crt --service-account-private-key-file=pki/tokens.key
  # Asynchronous preemption races on a busy cluster: it preempts again for one pod, or leaves that pod pending for minutes.
  daemon kube-scheduler "${alone[@]}" --feature-gates=SchedulerAsyncPreemption=false
}

start_node() {
  # A reply from a pod to its neighbor crosses only the bridge, where it is translated back only with br_netfilter.
  # Loading that module would change the host's own bridges. Without it, masquerading brings replies through the node.
  local masquerade=true
  ! filters_bridges || masquerade=false
  daemon kubelet --kubeconfig=kubeconfig --config=kubelet.yaml --node-ip="$node_address"
  # The size of the connection table is a setting of the whole host; 0 leaves it alone.
  daemon kube-proxy --kubeconfig=kubeconfig --proxy-mode=iptables --cluster-cidr="$pod_range" \
    --masquerade-all="$masquerade" --conntrack-max-per-core=0 --oom-score-adj=0
}

boot() {
  isolate
  cd "$state" || exit
  start_api
  # Pods pull from the scenarios' registries, whose certificate is the sandbox's own.
  SSL_CERT_FILE=$state/pki/ca.crt daemon containerd --config containerd.toml
  retry "$patience" ctr --address "$runtime_socket" version
  import_busybox
  retry "$patience" kubectl get --raw /readyz
  start_controllers
  start_node
  retry "$patience" kubectl wait "node/$node_name" --for=condition=Ready --timeout=2s
  retry "$patience" kubectl get serviceaccount/default configmap/kube-root-ca.crt
  touch booted
  wait
}
