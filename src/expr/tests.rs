use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

struct Tree(Value);

impl Scope for Tree {
    fn get(&self, path: &[&str]) -> Option<Entry<'_>> {
        Some(match path.iter().try_fold(&self.0, |node, key| node.get(key))? {
            Value::Object(entries) if path == ["vars"] => Entry::UserGroup(entries.keys().cloned().collect()),
            Value::Object(entries) => Entry::Group(entries.keys().cloned().collect()),
            Value::Null => Entry::Later,
            value => Entry::Field(path.join("."), value.clone()),
        })
    }

    fn environment(&self) -> Option<&str> {
        Some("dev")
    }

    fn config_file(&self, name: &str, _: &Evaluator) -> Result<Vec<u8>, Error> {
        Ok(format!("text of {name}").into())
    }
}

fn tree() -> Tree {
    Tree(json!({
        "env": {"name": "dev"}, "json": {}, "secrets": {}, "configFile": {}, "input": {}, "later": null,
        "vars": {
            "n": 3, "ten": "10", "on": "true", "tag": "v1.2-rc", "my-key": "dash", "port_dev": 80,
            "twice": "<+vars.n + vars.n>", "a": "<+vars.b>", "b": "<+vars.a>", "broken": "<+env.nam>",
            "doc": r#"{"items": [{"id": 7}]}"#,
        },
    }))
}

fn eval(text: &str) -> Result<Value, Error> {
    Evaluator::new(&tree(), None).value("spec.x", text)
}

fn failure(text: &str) -> String {
    eval(text).unwrap_err().into_problem("").to_string()
}

#[test]
fn expressions_have_these_values() {
    let cases = [
        ("<+vars.n>", json!(3)),
        ("n=<+vars.n>", json!("n=3")),
        ("<+vars.twice>", json!(6)),
        ("<+vars.my-key>", json!("dash")),
        ("<+vars['my-key']>", json!("dash")),
        ("<+vars.port_<+env.name>>", json!(80)),
        ("<+<+env.name>.toUpperCase()>", json!("DEV")),
        ("<+\"in <+env.name>\" + '!'>", json!("in dev!")),
        (r#"<+env.name == \"dev\">"#, json!(true)),
        ("<+env.name == ''dev''>", json!(true)),
        ("<+vars.ten == 10 && vars.on == true && vars.on>", json!(true)),
        ("<+'1.0' == '1'>", json!(false)),
        ("<+vars.ten < 9 || !(vars.n <= 3)>", json!(false)),
        ("<+ vars.ten > 9 >", json!(true)),
        ("<+vars.ten >= '9' ? 'big' : 'small'>", json!("big")),
        ("<+<+vars.n> > -1.5>", json!(true)),
        (r#"<+vars.tag =~ "v\d.*">"#, json!(true)),
        ("<+vars.tag =~ 'v1'>", json!(false)),
        ("<+env.name =~ ['qa', 'dev'] && env.name !~ 'p.*' && env.name =^ 'd' && env.name =$ 'v'>", json!(true)),
        ("<+vars.none ?? vars.neither ?? 5>", json!(5)),
        ("<+vars.n ?? 5>", json!(3)),
        ("<+isEmpty(vars.none) && isEmpty('') && !env.name.isEmpty()>", json!(true)),
        ("<+false && vars.none>", json!(false)),
        ("<+json.select('items[0].id', vars.doc)>", json!(7)),
        ("<+json.select('$.other', vars.doc) ?? 0>", json!(0)),
        ("<+vars.tag.split('.')[1].split('-+')[0]>", json!("2")),
        ("<+vars.tag.replace('.', '_').substring(1, 4)>", json!("1_2")),
        (r"<+vars.tag.replaceAll('(\d)', '$1_x')>", json!("v1_x.2_x-rc")),
        ("<+' Né '.trim().toLowerCase().substring(1).length()>", json!(1)),
        ("<+vars.tag.contains('-') && vars.tag.startsWith('v') && vars.tag.endsWith('rc')>", json!(true)),
        ("<+configFile.getAsBase64('a')>", json!("dGV4dCBvZiBh")),
        (r"\<+env.name> <+env.name>", json!("<+env.name> dev")),
    ];
    for (text, expected) in cases {
        assert_eq!(eval(text), Ok(expected), "{text}");
    }
}

#[test]
fn a_closing_bracket_is_not_taken_for_a_comparison() {
    let cases = [
        ("<+env.name>=<+vars.n>", "dev=3"),
        ("echo <+ env.name > > file", "echo dev > file"),
        ("<+ env.name > and <+ vars.n > <+ vars.n >", "dev and 3 3"),
        ("<b><+ env.name > x</b>", "<b>dev x</b>"),
        ("<+vars.n> > 2>", "3 > 2>"),
    ];
    for (text, expected) in cases {
        assert_eq!(eval(text), Ok(json!(expected)), "{text}");
    }
}

#[test]
fn a_mistake_names_the_field_and_the_remedy() {
    let cases = [
        ("<+env.nmae>", "spec.x: unknown name env.nmae; did you mean name?"),
        ("<+env.nmae ?? 'x'>", "did you mean name?"),
        ("<+vars.broken ?? 'x'>", "vars.broken: unknown name env.nam"),
        ("<+env>", "env is not a value; add one of: name"),
        ("<+vars.a>", "refers to itself: spec.x -> vars.a -> vars.b -> vars.a"),
        ("<+env.name.toUpper()>", "did you mean toUpperCase?"),
        ("<+env.name.substring(9)>", "does not fit a text of 3"),
        ("<+env.name", "expected \">\" but the text ends"),
        ("<+null>", "has no value"),
        ("<+env.name ? 1 : 2>", "neither true nor false"),
        ("<+secrets.getValue('a/b')>", "shows in status"),
        ("x<+input>", "whole value"),
        ("<+later + env.nmae>", "did you mean name?"),
    ];
    for (text, expected) in cases {
        assert!(failure(text).contains(expected), "{text}: {}", failure(text));
    }
}

#[test]
fn a_value_that_comes_later_hides_no_mistake_beside_it() {
    let scope = tree();
    let evaluator = Evaluator::new(&scope, None);
    assert_eq!(evaluator.tree("v", &json!({"a": "<+later.trim() + 1>", "b": 1})), Err(Error::Later));
    assert!(matches!(evaluator.tree("v", &json!(["<+later>", "<+nope>"])), Err(Error::Invalid(p)) if p.field == "v.1"));
}

#[test]
fn a_condition_is_one_expression_as_a_whole() {
    let scope = tree();
    let holds = |text| Evaluator::new(&scope, None).condition("c", text);
    assert_eq!(holds(r#"<+env.name> == "dev" && <+vars.ten> > 9"#), Ok(true));
    assert_eq!(holds(r#""<+env.name>" != 'dev' || vars.n>3"#), Ok(false));
    assert_eq!(holds("<+vars.on>"), Ok(true));
    assert!(
        matches!(holds("<+env.name> is dev"), Err(Error::Invalid(p)) if p.message.contains("expected an operator"))
    );
}

#[test]
fn runaway_expressions_are_refused() {
    assert!(failure(&format!("<+{}1{}>", "(".repeat(99), ")".repeat(99))).contains("nests"));
    assert!(failure(&format!("<+1{}>", "+1".repeat(99_999))).contains("too long"));
    assert!(failure(&format!("<+'aaaaaaaaaa'{}>", ".replace('a', 'aaaaaaaaaa')".repeat(9))).contains("1 MiB"));
    let vars = (0..15).map(|n| (format!("v{n}"), json!(format!("<+vars.v{}>", n + 1).repeat(9))));
    let scope = Tree(json!({"vars": Value::from_iter(vars.chain([("v15".into(), json!(""))]))}));
    let error = Evaluator::new(&scope, None).value("x", "<+vars.v0>").unwrap_err();
    assert!(error.into_problem("").message.contains("too much work"));
}

fn with_secret(readable: bool, environments: Option<&str>, text: &str) -> (Result<Value, Error>, Redactor) {
    let mut secrets = Secrets::new("shop", Redactor::default());
    let data = [("pw".to_owned(), b"hunter2-long".to_vec())].into_iter().collect();
    secrets.insert(
        "db".into(),
        Some(StoredSecret { uid: String::new(), readable, environments: environments.map(Into::into), data }),
    );
    (Evaluator::new(&tree(), Some(&secrets)).value("x", text), secrets.redactor().clone())
}

#[test]
fn only_an_offered_secret_is_read() {
    let read = "<+secrets.getValue('db/pw')>";
    let refusal = |result: Result<Value, Error>| result.unwrap_err().into_problem("").message;
    assert_eq!(with_secret(true, Some("qa, dev"), read).0, Ok(json!("hunter2-long")));
    assert!(
        refusal(with_secret(false, None, read).0).contains("kubectl -n shop label secret db reins.dev/readable=true")
    );
    assert!(refusal(with_secret(true, Some("prod"), read).0).contains("only for stages in"));
    assert!(refusal(with_secret(true, None, "<+secrets.getValue('../x/pw')>").0).contains("secret/key"));
    assert_eq!(
        with_secret(true, None, "<+secrets.getValue('other/pw')>").0,
        Err(Error::NeedsSecret(Needed::Secret("other".into())))
    );
}

#[test]
fn what_is_made_from_a_secret_is_masked_too() {
    let (value, redactor) = with_secret(true, None, "<+secrets.getValue('db/pw').toUpperCase().substring(0, 7)>");
    assert_eq!(value, Ok(json!("HUNTER2")));
    assert_eq!(redactor.redact("hunter2-long HUNTER2"), "*** ***");
}

proptest! {
    #![proptest_config(crate::seeded(2000))]

    #[test]
    fn no_text_panics_the_evaluator(text in r#"(<\+|>| > |vars|\.|n|tag|\(|\)|\[|\]|'|"|\\|\?|:|!|=~|\+|-|1|é|,|split|substring| ){0,24}"#) {
        let whole = eval(&text);
        prop_assert!(check_syntax(&text).is_ok() || whole.is_err());
    }

    #[test]
    fn escaped_text_comes_back_unchanged(text in r"[a<+>\\é ]{0,16}") {
        prop_assert_eq!(eval(&text.replace("<+", "\\<+")), Ok(json!(text)));
    }
}

#[test]
fn an_overlay_adds_names_and_keeps_all_else_of_its_base() {
    struct Renamed(Tree);
    impl Overlay for Renamed {
        fn base(&self) -> &dyn Scope {
            &self.0
        }

        fn own(&self, path: &[&str]) -> Option<Entry<'_>> {
            (path == ["env", "name"]).then(|| Entry::Value("own".into()))
        }
    }
    let scope = Renamed(tree());
    let evaluator = Evaluator::new(&scope, None);
    assert_eq!(evaluator.text("x", "<+env.name> <+vars.n>"), Ok("own 3".to_owned()));
    assert_eq!((scope.environment(), scope.config_file("a", &evaluator)), (Some("dev"), Ok(b"text of a".to_vec())));
}

#[test]
fn a_managers_secret_becomes_a_connectors_keys_or_else_its_token_or_kubeconfig() {
    let entry = |spec: Value, text: &str, key: &str| {
        let own =
            SecretData::from_iter([("ca.crt".to_owned(), b"own".to_vec()), ("token".to_owned(), b"own".to_vec())]);
        let all = own.with_managed(&crate::api::decode("", &spec).unwrap(), &ManagedSecret::Whole(text.into()));
        assert_eq!(all.text(&["ca.crt"]), Some("own"));
        all.text(&[key]).map(str::to_owned).unwrap_or_default()
    };
    let (cluster, with_url) = (json!({"type": "Kubernetes"}), json!({"type": "Kubernetes", "url": "https://a"}));
    assert_eq!(entry(with_url.clone(), r#"{"token": 1234}"#, "token"), "1234");
    assert_eq!(entry(with_url, "plain", "token"), "plain");
    assert_eq!(entry(cluster.clone(), r#"{"value": "clusters: []"}"#, "value"), "clusters: []");
    for kubeconfig in ["clusters: []", r#"{"clusters": []}"#] {
        assert_eq!(entry(cluster.clone(), kubeconfig, "value"), kubeconfig);
    }
}
