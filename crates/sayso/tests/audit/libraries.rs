//! What a library's call does, where the library's other calls only read.

use crate::project::Project;

fn class_of_the_tool(file: &str, source: &str) -> String {
    let inventory = Project::new(&[(file, source)]).report(&["--inventory"]);
    let tool = inventory.as_array().unwrap().iter().find(|it| it["kind"] == "tool");
    tool.unwrap_or_else(|| panic!("no tool in {source}"))["class"].as_str().unwrap().into()
}

#[test]
fn python_calls_are_classed() {
    for (import, call, class) in [
        ("from django.core.mail import send_mass_mail", "send_mass_mail(x)", "one-way"),
        ("import sh", "sh.kubectl(x)", "one-way"),
        ("import os", "os.execl(x)", "one-way"),
        ("import os", "os.listdir(x)", "read"),
        ("import pymongo", "pymongo.MongoClient().shop.orders.find_one_and_delete(x)", "one-way"),
        ("import pymongo", "pymongo.MongoClient().shop.orders.find_one(x)", "read"),
        ("from google.cloud import bigquery", "bigquery.Client().query(f'DELETE FROM {x}')", "one-way"),
        ("from googleapiclient.discovery import build", "build('calendar').freebusy().query(body=x).execute()", "read"),
    ] {
        let source = format!(
            "{import}\nfrom agents import Agent, Runner, function_tool\n@function_tool\ndef look(x):\n    return {call}\n\
            Runner.run_sync(Agent(name='a', tools=[look]), 'go')\n"
        );
        assert_eq!(class_of_the_tool("main.py", &source), class, "{call}");
    }
}

#[test]
fn javascript_calls_are_classed() {
    for (package, call, class) in [
        ("shelljs", "library.rm('-rf', x)", "one-way"),
        ("shelljs", "library.ls(x)", "read"),
        ("knex", "library({})('orders').where(x).del()", "one-way"),
        ("knex", "library({})('orders').where(x).first()", "read"),
        ("fs-extra", "library.emptyDirSync(x)", "one-way"),
        ("axios", "library.postForm('https://example.com/orders', x)", "one-way"),
    ] {
        let source = format!(
            "import library from '{package}';\nimport {{ generateText, tool }} from 'ai';\n\
            const look = tool({{ execute: async (x) => {call} }});\nawait generateText({{ model, tools: {{ look }} }});\n"
        );
        assert_eq!(class_of_the_tool("main.ts", &source), class, "{call}");
    }
}
