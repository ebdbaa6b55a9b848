//! `reins init` gives the objects that kubectl, Helm or Kustomize would, as a copy and from Git, or says why not.

use std::fs;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::folder::{Folder, image, of_kind};

const GIT: &str = " --git https://git.example/a.git";
const CHART: &str = "{apiVersion: v2, name: web, version: 1.0.0, appVersion: 3.4.5}";

fn deployment(metadata: &str, image: &str) -> String {
    let template =
        format!("{{metadata: {{labels: {{app: a}}}}, spec: {{containers: [{{name: a, image: '{image}'}}]}}}}");
    let spec = format!("{{selector: {{matchLabels: {{app: a}}}}, template: {template}}}");
    format!("apiVersion: apps/v1\nkind: Deployment\nmetadata: {{{metadata}}}\nspec: {spec}\n")
}

fn config(name: &str, data: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {{{data}}}\n")
}

struct Adopted<'a> {
    folder: &'a Folder,
    notes: String,
    resources: Value,
}

/// Runs `init app`, saves what it prints, and has `lint` pass that.
#[track_caller]
fn adopt<'a>(folder: &'a Folder, flags: &str) -> Adopted<'a> {
    let line = format!("init app{flags}");
    let output = folder.command(&line).output().unwrap();
    let notes = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{notes}");
    fs::write(folder.0.path().join("r.yaml"), output.stdout).unwrap();
    folder.text("lint -f r.yaml --checkout .");
    Adopted { folder, notes, resources: folder.json(&line) }
}

impl Adopted<'_> {
    #[track_caller]
    fn render(&self, flags: &str) -> Value {
        self.folder.json(&format!("render -f r.yaml --checkout . -s {flags}"))
    }

    /// What `dev` gets, as `namespace/Kind/name`.
    #[track_caller]
    fn names(&self) -> Vec<String> {
        let name = |item: &Value| {
            let parts = [&item["metadata"]["namespace"], &item["kind"], &item["metadata"]["name"]];
            parts.map(|part| part.as_str().unwrap_or_default()).join("/")
        };
        let mut names = Vec::from_iter(self.render("dev")["items"].as_array().unwrap().iter().map(name));
        names.sort();
        names
    }

    fn all(&self, kind: &str) -> Vec<&Value> {
        self.resources["items"].as_array().unwrap().iter().filter(|item| item["kind"] == kind).collect()
    }

    fn infrastructures(&self) -> Vec<(&str, &Value)> {
        let places = self.all("Environment").into_iter().map(|own| &own["spec"]["infrastructures"][0]);
        places.map(|place| (place["namespace"].as_str().unwrap(), &place["additionalNamespaces"])).collect()
    }

    #[track_caller]
    fn says(&self, words: &[&str]) {
        assert!(words.iter().all(|word| self.notes.contains(word)), "expected {words:?} in {}", self.notes);
    }
}

#[test]
fn plain_manifests_stay_as_they_are_written() {
    let data = "a: '{{ range .Hosts }}x{{ end }} {{ .Values.b }}', b: '^<+-+>$ <+env.name> \\<+', b: '<+input>'";
    let list = format!(
        "{{apiVersion: v1, kind: ConfigMapList, items: [{{{}}}]}}",
        config("listed", "").trim().replace('\n', ", ")
    );
    let saved_on_windows = format!("\u{feff}{}", config("helm-values", "").replace('\n', "\r\n"));
    let folder = Folder::with(&[
        ("app/text.yaml", &config("text", data)),
        ("app/again.yaml", &config("text", data)),
        ("app/_list.json", &list),
        ("app/.hidden/helm-values.yml", &saved_on_windows),
        ("app/job.yaml", "{apiVersion: batch/v1, kind: Job, metadata: {generateName: migrate-}}"),
    ]);
    for route in ["", GIT] {
        let adopted = adopt(&folder, route);
        let names = adopted.names();
        assert_eq!(names[..3], ["helm-values", "listed", "text"].map(|name| format!("app-dev/ConfigMap/{name}")));
        assert!(names.len() == 4 && names[3].starts_with("app-dev/Job/migrate-"), "{names:?}");
        let rendered = adopted.render("prod");
        let text = rendered["items"].as_array().unwrap().iter().find(|item| item["metadata"]["name"] == "text");
        assert_eq!(
            text.unwrap()["data"],
            json!({"a": "{{ range .Hosts }}x{{ end }} {{ .Values.b }}", "b": "<+input>"})
        );
        adopted.says(&[".hidden are deployed too", "Job/migrate-"]);
    }
}

#[test]
fn what_is_no_part_of_the_application_is_left_out_by_name() {
    let folder = Folder::with(&[
        ("app/web.yaml", &config("web", "a: top")),
        ("app/compose.yaml", "services: {kind: 1}"),
        ("app/skaffold.yaml", "{apiVersion: skaffold/v4beta1, kind: Config, metadata: {name: a}}"),
        ("app/z/kubeconfig.yaml", "apiVersion: v1\nkind: Config\nclusters: []\n"),
        ("app/other/web.yaml", &config("web", "a: other")),
        ("app/overlay/kustomization.yaml", "resources: [patch.yaml]"),
        ("app/overlay/patch.yaml", &config("patch", "")),
    ]);
    for route in ["", GIT] {
        let adopted = adopt(&folder, route);
        assert_eq!(adopted.names(), ["app-dev/ConfigMap/web"]);
        assert_eq!(of_kind(&adopted.render("dev"), "ConfigMap")["data"]["a"], "top");
        adopted.says(&[
            "Left out: compose.yaml",
            "Left out: skaffold.yaml, z/kubeconfig.yaml",
            "Left out: other",
            "Left out: overlay",
        ]);
    }
    for route in ["", GIT] {
        let adopted = adopt(&folder, &format!("/other app/web.yaml --name app{route}"));
        assert_eq!(adopted.render("dev")["items"][0]["data"]["a"], "top");
        adopted.says(&["Left out: ConfigMap/web in other/web.yaml"]);
    }
    let twice = Folder::with(&[("app/a.yaml", &format!("{}---\n{}", config("a", "a: first"), config("a", "a: last")))]);
    assert_eq!(adopt(&twice, "").render("dev")["items"][0]["data"]["a"], "last");
    twice.refuses(&format!("init app{GIT}"), "keep one definition");
    folder.refuses("init app/overlay app/other", "name one path");
    folder.refuses("init none", "check the path");
    Folder::with(&[("a.txt", "a")]).refuses("init .", "there are no manifests");
    Folder::with(&[("a/kustomization.yaml", ""), ("b/Chart.yaml", "")]).refuses("init .", "name one of them: a, b");
}

#[test]
fn the_output_may_lie_among_the_manifests_and_points_editors_to_a_schema() {
    let folder = Folder::with(&[("app/web.yaml", &config("web", ""))]);
    for _ in 0..2 {
        let file = fs::File::create(folder.0.path().join("app/reins.yaml")).unwrap();
        assert!(folder.command(&format!("init app{GIT}")).stdout(file).output().unwrap().status.success());
        assert_eq!(folder.json("render -f app -s dev --checkout .")["items"].as_array().unwrap().len(), 1);
    }
    let read = |path: &str| fs::read_to_string(folder.0.path().join("app").join(path)).unwrap();
    let resources = read("reins.yaml");
    let schema = resources.lines().find_map(|line| line.strip_prefix("# yaml-language-server: $schema="));
    assert_eq!(read(schema.unwrap()), folder.text("schema"));
}

#[test]
fn a_run_must_give_the_tag_and_without_a_run_the_manifests_keep_their_own() {
    let template =
        deployment("name: web", "a.example:5000/web:{{ .Values.image.tag | default (print `v` .Chart.AppVersion) }}");
    let plain = deployment("name: web", "a.example:5000/web:v3.4.5");
    let kustomization = "{resources: [web.yaml], images: [{name: web, newName: 'a.example:5000/web', newTag: v3.4.5}]}";
    for folder in [
        Folder::with(&[("app/web.yaml", &plain)]),
        Folder::with(&[
            ("app/Chart.yaml", CHART),
            ("app/values.yaml", "image: {tag: ''}"),
            ("app/templates/a.yaml", &template),
        ]),
        Folder::with(&[("app/kustomization.yaml", kustomization), ("app/web.yaml", &deployment("name: web", "web"))]),
    ] {
        for route in ["", GIT] {
            let adopted = adopt(&folder, route);
            assert_eq!(image(&adopted.render("dev")), "a.example:5000/web:v3.4.5");
            assert_eq!(image(&adopted.render("prod -i tag=1.10")), "a.example:5000/web:1.10");
            folder.refuses("plan -f r.yaml --checkout . -i unknown=1", "services.app.artifacts.primary.tag");
            assert_eq!(adopted.all("Service")[0]["spec"]["artifacts"]["primary"]["tag"], "<+input>");
            adopted.says(&["the tag of a.example:5000/web", "run app -i tag=TAG"]);
        }
    }
}

#[test]
fn among_several_images_the_user_picks() {
    let (db, web) = (deployment("name: db", "postgres:16"), deployment("name: web", "a.example/shop-web:7"));
    let folder = Folder::with(&[("app/db.yaml", &db), ("app/web.yaml", &web)]);
    let images = |list: Value| {
        let items = list["items"].as_array().unwrap().iter();
        Vec::from_iter(items.map(|item| item["spec"]["template"]["spec"]["containers"][0]["image"].clone()))
    };
    adopt(&folder, "").says(&["several images", "--image", "a.example/shop-web:7, postgres:16"]);
    folder.refuses("render -f r.yaml -s dev -i tag=8", "unknown input");
    let one = adopt(&folder, " --image a.example/shop-web");
    assert_eq!(images(one.render("dev -i tag=8")), ["postgres:16", "a.example/shop-web:8"]);
    let both = adopt(&folder, " --image postgres=a.example/pg --image a.example/shop-web");
    both.says(&["-i primary.tag=TAG -i shop_web.tag=TAG"]);
    assert_eq!(
        images(both.render("dev -i primary.tag=17 -i shop_web.tag=9")),
        ["a.example/pg:17", "a.example/shop-web:9"]
    );
    folder.refuses("init app --image web", "the images are: a.example/shop-web:7, postgres:16");

    folder.refuses("init app --canary", "pick one by its image");
    let alone = Folder::with(&[("app/web.yaml", &web.replace("{selector:", "{strategy: {type: Recreate}, selector:"))]);
    alone.refuses("init app --canary", "no second version may run beside it");
    let canary = adopt(&folder, " --canary --image a.example/shop-web");
    let steps = &canary.all("Pipeline")[0]["spec"]["stages"][1]["steps"];
    assert_eq!(steps[0], json!({"canaryDeploy": {"count": 1, "workload": "Deployment/web"}}));
}

#[test]
fn an_image_that_no_container_has_is_refused_unless_it_is_optional() {
    let folder = Folder::with(&[("app/web.yaml", &deployment("name: web", "a.example/web:7"))]);
    adopt(&folder, GIT);
    fs::write(folder.0.path().join("app/web.yaml"), deployment("name: web", "a.example/webb:7")).unwrap();
    folder.refuses("lint -f r.yaml --checkout .", "no container has the image a.example/web;");
    let edit = |old: &str, new: &str| {
        let text = fs::read_to_string(folder.0.path().join("r.yaml")).unwrap();
        assert!(text.contains(old), "{text}");
        fs::write(folder.0.path().join("r.yaml"), text.replace(old, new)).unwrap();
    };
    edit("    newTag:", "    optional: true\n    newTag:");
    assert_eq!(image(&folder.json("render -f r.yaml -s dev -i tag=8 --checkout .")), "a.example/webb:7");
    edit("<+artifacts.primary.tag>", "<+artifacts.primary.image>");
    folder.refuses("lint -f r.yaml -i tag=8", "images.0.newTag");
    edit("  images:", "  values: {a: b}\n  images:");
    folder.refuses("lint -f r.yaml", "the renderer Plain reads no values");
}

#[test]
fn nothing_leaves_its_namespace_unless_that_is_asked() {
    let till = deployment("name: till, namespace: market", "till:1");
    let rest = "{apiVersion: v1, kind: Service, metadata: {name: ledger, namespace: books}}\n---\n\
        {apiVersion: v1, kind: Namespace, metadata: {name: market, labels: {mesh: 'on'}}}";
    let folder = Folder::with(&[("app/till.yaml", &till), ("app/rest.yaml", rest)]);
    for route in ["", GIT] {
        let adopted = adopt(&folder, route);
        assert_eq!(adopted.names(), ["/Namespace/market", "books/Service/ledger", "market/Deployment/till"]);
        assert_eq!(adopted.infrastructures(), [("market", &json!(["books"]))]);
        assert_eq!(adopted.all("Namespace")[1]["metadata"], json!({"name": "market", "labels": {"mesh": "on"}}));
        assert_eq!(adopted.all("Namespace").len(), 2);
        adopted.says(&["leaves them alone: books. Create any"]);
        adopted.says(&["written for the namespace market", "additionalNamespaces: books"]);
    }
    assert_eq!(adopt(&folder, " --name market").all("Service")[0]["metadata"]["namespace"], "market-delivery");

    let moved = adopt(&folder, " -e dev,prod=shop");
    assert_eq!(moved.names(), ["app-dev/Deployment/till", "books/Service/ledger"]);
    assert_eq!(moved.infrastructures()[1].0, "shop");
    moved.says(&["no longer names the namespace market", "dev and prod share Service/ledger"]);
    folder.refuses(&format!("init app -e dev,prod{GIT}"), "cannot move");
    folder.refuses("init app -e dev=a,prod=a", "repeats a name or a namespace");
    fs::write(folder.0.path().join("app/url.yaml"), config("url", "a: 'http://till.market.svc'")).unwrap();
    folder.refuses("init app -e dev,prod", "these name the namespace market: ConfigMap/url");
}

#[test]
fn two_environments_are_written_only_if_they_fit_in_one_cluster() {
    let role = |name: &str| {
        format!("{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: '{name}'}}}}")
    };
    let chart = |name: &str| Folder::with(&[("app/Chart.yaml", CHART), ("app/templates/a.yaml", &role(name))]);
    assert_eq!(adopt(&chart("{{ .Release.Name }}"), "").infrastructures().len(), 2);
    let fixed = chart("reader");
    let adopted = adopt(&fixed, "");
    assert_eq!(adopted.infrastructures(), [("app-dev", &Value::Null)]);
    adopted.says(&["would share ClusterRole/reader", "-e dev,prod"]);
}

#[test]
fn an_overlay_comes_with_its_bases_and_its_dot_files() {
    let overlay = "namespace: market\nresources: [../k8s/base]\nconfigMapGenerator: [{name: settings, envs: [.env]}]\n";
    let folder = Folder::with(&[
        ("app/kustomization.yaml", overlay),
        ("app/.env", "COLOR=blue\n"),
        ("app/unused.txt", "not-copied"),
        ("k8s/base/kustomization.yaml", "resources: [web.yaml]"),
        ("k8s/base/web.yaml", &deployment("name: web", "web:1")),
    ]);
    for route in ["", GIT, "/kustomization.yaml --name app"] {
        let adopted = adopt(&folder, route);
        assert_eq!(of_kind(&adopted.render("dev"), "ConfigMap")["data"], json!({"COLOR": "blue"}));
        assert_eq!(adopted.names()[1], "market/Deployment/web");
        assert!(!adopted.resources.to_string().contains("not-copied"));
    }
    assert_eq!(adopt(&folder, " -e dev,prod").names()[1], "app-dev/Deployment/web");
}

#[test]
fn a_chart_comes_with_its_dependencies_its_binary_files_and_the_given_values() {
    let chart = CHART.replace('}', ", dependencies: [{name: common, version: 1.0.0, repository: 'file://../common'}]}");
    let template = config(
        "own",
        "size: '{{ len (.Files.GetBytes `logo.bin`) }}', a: '{{ required `set a` .Values.a }}', b: '{{ .Values.b }}'",
    );
    let folder = Folder::with(&[
        ("app/Chart.yaml", &chart),
        ("app/templates/a.yaml", &template),
        ("common/Chart.yaml", &CHART.replace("web", "common")),
        ("common/templates/a.yaml", &config("common", "")),
        ("prod.yaml", "{a: '^<+-+>$', b: 1}"),
        ("later.yaml", "b: 2"),
    ]);
    fs::write(folder.0.path().join("app/logo.bin"), [0, 159, 146, 150]).unwrap();
    folder.refuses("init app", "add --values");
    for route in ["", GIT] {
        let adopted = adopt(&folder, &format!(" -f prod.yaml -f later.yaml{route}"));
        assert_eq!(adopted.names(), ["app-dev/ConfigMap/common", "app-dev/ConfigMap/own"]);
        assert_eq!(adopted.render("dev")["items"][1]["data"], json!({"size": "4", "a": "^<+-+>$", "b": "2"}));
    }
}

#[test]
fn a_stray_file_in_a_chart_does_not_get_into_the_service() {
    for template in [config("a", ""), config("a", "a: '{{ .Files.Get `none` }}'")] {
        let folder = Folder::with(&[
            ("app/Chart.yaml", CHART),
            ("app/templates/a.yaml", &template),
            ("app/templates/b.yaml", "{{ if false }}\nkind: Secret\nstringData: {a: hunter22}\n{{ end }}"),
            ("app/deploy.pem", "hunter22"),
            ("app/values.yaml", "password: hunter22"),
            ("app/values-prod.yaml", "a: hunter22"),
        ]);
        adopt(&folder, "").says(&["unless you name them with --values: values-prod.yaml"]);
        assert!(!adopt(&folder, " -f app/values-prod.yaml").all("Service")[0].to_string().contains("hunter22"));
    }
}

#[test]
fn a_chart_can_read_any_of_its_files_but_not_the_output_of_init() {
    let template = config("a", "names: '{{ range $path, $_ := .Files }}{{ $path }} {{ end }}'");
    let folder =
        Folder::with(&[("app/Chart.yaml", CHART), ("app/templates/a.yaml", &template), ("app/README.md", "a")]);
    fs::write(folder.0.path().join("app/reins.yaml"), folder.text("init app")).unwrap();
    assert_eq!(adopt(&folder, "").render("dev")["items"][0]["data"]["names"], "README.md ");
}

#[test]
fn a_chart_is_pruned_and_its_release_name_and_idle_hooks_are_said() {
    let hook = config("bye, annotations: {helm.sh/hook: pre-delete}", "");
    let folder = Folder::with(&[
        ("app/Chart.yaml", CHART),
        ("app/templates/a.yaml", &config("a", "")),
        ("app/templates/b.yaml", &hook),
    ]);
    let adopted = adopt(&folder, " --project shop -e dev=own");
    assert_eq!(adopted.all("Pipeline")[0]["spec"]["stages"][0]["steps"], json!([{"rollingDeploy": {"prune": true}}]));
    adopted.says(&["release name is app-ENVIRONMENT", "never do: ConfigMap/bye", "an Environment dev already"]);
}

#[test]
fn go_templates_need_a_file_of_values() {
    let folder = Folder::with(&[("app/a.yaml", &config("a", "a: '{{ .Values.a }}'")), ("own.yaml", "a: given")]);
    assert_eq!(adopt(&folder, " -f own.yaml").render("dev")["items"][0]["data"]["a"], "given");
    fs::write(folder.0.path().join("app/values.yaml"), "a: beside").unwrap();
    let adopted = adopt(&folder, "");
    assert_eq!(adopted.render("dev")["items"][0]["data"]["a"], "beside");
    adopted.says(&["read as Go templates"]);
}

#[test]
fn secrets_come_through_and_stay_out_of_the_service() {
    let secret =
        |value: &str| format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: db}}\nstringData: {{a: '{value}'}}\n");
    let mixed = format!("{}---\n{}", secret("hunter22"), config("open", "a: in-sight"));
    let generator = "{resources: [a.yaml], secretGenerator: [{name: db, envs: [.env], literals: [b=hunter22], options: {disableNameSuffixHash: true}}]}";
    let open = config("open", "a: in-sight");
    for folder in [
        Folder::with(&[("app/a.yaml", &mixed)]),
        Folder::with(&[("app/kustomization.yaml", generator), ("app/.env", "a=hunter22"), ("app/a.yaml", &open)]),
        Folder::with(&[
            ("app/Chart.yaml", CHART),
            ("app/values.yaml", "password: hunter22"),
            ("app/templates/a.yaml", &secret("db://{{ .Values.password }}")),
            ("app/templates/b.yaml", &open),
        ]),
    ] {
        let adopted = adopt(&folder, "");
        assert_eq!(adopted.names(), ["app-dev/ConfigMap/open", "app-dev/Secret/db"]);
        let service = adopted.all("Service")[0].to_string();
        assert!(service.contains("in-sight") && !service.contains("hunter22"), "{service}");
        assert!(!adopted.notes.contains("hunter22") && !adopted.render("dev").to_string().contains("hunter22"));
        adopted.says(&["Secret/app-files", "out of Git"]);
    }
}

#[test]
fn the_deployer_gets_rights_outside_its_namespaces_only_by_name() {
    let binding = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: look}, roleRef: {kind: ClusterRole, name: view}}";
    let folder = Folder::with(&[
        ("app/a.yaml", binding),
        ("app/b.yaml", "{apiVersion: a.example/v1, kind: Policy, metadata: {name: a}}"),
    ]);
    let adopted = adopt(&folder, "");
    let rule = |resource: &str, verbs: &[&str], names: &[&str]| {
        let mut rule = json!({"apiGroups": ["rbac.authorization.k8s.io"], "resources": [resource], "verbs": verbs});
        if !names.is_empty() {
            rule["resourceNames"] = json!(names);
        }
        rule
    };
    let expected = [
        rule("clusterroles", &["bind"], &["view"]),
        rule("clusterrolebindings", &["create"], &[]),
        rule("clusterrolebindings", &["delete", "get", "list", "patch", "update", "watch"], &["look"]),
    ];
    assert_eq!(adopted.all("ClusterRole")[0]["rules"], json!(expected));
    let rules = adopted.all("Role")[0]["rules"].to_string();
    assert!(rules.contains(r#""resources":["policies"]"#) && !rules.contains("deployments"), "{rules}");
}

#[test]
fn a_large_copy_is_compressed_and_one_that_is_still_too_large_is_refused() {
    let with = |text: &str| {
        Folder::with(&[("app/a.yaml", &config("a", &format!("a: x{text}"))), ("app/b.yaml", &config("b", ""))])
    };
    let noise =
        |kib: usize| String::from_iter((0..kib << 4).map(|number| hex::encode(Sha256::digest(number.to_string()))));
    let (text, noisy) = ("abc".repeat(1 << 20), with(&noise(400)));
    let folder = with(&text);
    let adopted = adopt(&folder, "");
    assert!(adopted.render("dev")["items"][0]["data"]["a"] == format!("x{text}"));
    assert!(adopted.all("Service")[0]["spec"]["manifests"]["inline"]["b.yaml"].is_string());
    adopted.says(&["Apply this with kubectl apply, and"]);
    adopt(&noisy, "").says(&["kubectl apply --server-side"]);
    with(&noise(2000)).refuses("init app", "use --git");
}

#[test]
fn what_a_run_will_change_in_the_objects_is_said() {
    let mounting = deployment("name: web", "web:1")
        .replace("containers:", "volumes: [{configMap: {name: full}}, {configMap: {name: empty}}], containers:");
    let job = "{apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {ttlSecondsAfterFinished: 0}}";
    let folder = Folder::with(&[
        ("app/a.yaml", &mounting),
        ("app/b.yaml", &config("full", "a: b")),
        ("app/c.yaml", &config("empty", "")),
        ("app/d.yaml", job),
    ]);
    let adopted = adopt(&folder, "");
    adopted.says(&["immutable copies of ConfigMap/full, which", "ttlSecondsAfterFinished: Job/once"]);
    let volumes = of_kind(&adopted.render("dev"), "Deployment")["spec"]["template"]["spec"]["volumes"].clone();
    assert!(volumes[0]["configMap"]["name"] != "full" && volumes[1]["configMap"]["name"] == "empty", "{volumes}");
}
