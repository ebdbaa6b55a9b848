# shellcheck shell=bash disable=SC2154 # the variables are from common.sh and the demo
# `make demo-sign-in`: the shared dashboard behind a real OpenID provider, both on 127.0.0.1, and a run to approve.

# Two at once, so that they differ.
free_ports() {
  node -e 'const servers = [0, 1].map(() => require("node:net").createServer().listen(0, "127.0.0.1"));
    servers[1].on("listening", () => { console.log(servers.map((own) => own.address().port).join(" ")); process.exit(); })'
}

let_teams_in() {
  kubectl -n shop create rolebinding developers --clusterrole reins-runner --group developers
  kubectl -n shop create rolebinding sre --clusterrole reins-approver --group sre
  kubectl -n shop patch renv prod --type merge --patch '{"spec": {"approval": {"approvers": {"groups": ["sre"]}}}}'
  retry "$patience" reins -n shop --as rita@example.com --as-group developers run web -i tag=1.37 --name web-2 --detach
}

# start_sign_in DASHBOARD_PORT PROVIDER_PORT
start_sign_in() {
  local url=http://127.0.0.1:$1 issuer=http://127.0.0.1:$2
  node -p 'require("node:crypto").randomUUID()' >"$work/client-secret"
  cat >"$work/provider.json" <<END
{
  "issuer": "$issuer",
  "redirect": "$url/auth/callback",
  "secret": "$(<"$work/client-secret")",
  "accounts": {
    "alice": {"email": "alice@example.com", "groups": ["sre"]},
    "rita": {"email": "rita@example.com", "groups": ["developers"]},
    "bob": {"email": "bob@example.com", "groups": ["billing"]}
  }
}
END
  start provider 'listening at' node e2e/oidc/provider.js "$work/provider.json"
  start shared-dashboard listening "$work/bin/reins" dashboard --namespace shop --session-namespace shop --log-format text \
    --url "$url" --address "127.0.0.1:$1" --oidc-issuer "$issuer" --oidc-client-id reins \
    --oidc-secret-file "$work/client-secret" --oidc-recheck-interval 5s
}

offer_sign_in() {
  local ports
  install_oidc_provider
  heading "A first version goes to dev and prod"
  apply quickstart.yaml
  follow shop web-1 Succeeded
  quietly "Binding roles to groups, and starting a run that needs an approval" let_teams_in
  read -ra ports < <(free_ports)
  start_sign_in "${ports[@]}"
  heading "Your turn"
  cat <<END
Sign in at http://127.0.0.1:${ports[0]}/ with any password, as one of:

  alice   is in the group sre, and may approve the run web-2 for prod
  rita    is in the group developers, and may start runs, promote and roll back
  bob     is in another team, and sees nothing of the project

To see an open page lose access, take a group away in $work/provider.json

Stop it all with: $stop_command
END
}
