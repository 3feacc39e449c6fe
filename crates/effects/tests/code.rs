//! Python and JavaScript, in the command and on disk.

mod common;

use common::Project;

#[test]
fn a_python_file_is_followed_from_its_arguments() {
    let project = Project::new();
    project.write(
        "tools/admin.py",
        r#"
import argparse, os, shutil, subprocess as sp
from pathlib import Path
import requests

ROOT = Path(__file__).resolve().parent.parent
API = os.environ.get("API", "http://localhost:8000")

class Shop:
    def __init__(self, base):
        self.base = base
    def cancel(self, order):
        return requests.delete(f"{self.base}/orders/{order}")

def git(*words, check=True):
    sp.run(["git", *words], check=check, cwd=ROOT)

def never_called():
    shutil.rmtree("/srv")

def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("what")
    parser.add_argument("--apply", action="store_true")
    args = parser.parse_args()
    if args.what == "orders":
        Shop(API).cancel(7)
    elif args.what == "tidy":
        shutil.rmtree(ROOT / "build")
        if not args.apply:
            return
        shutil.rmtree(ROOT.parent / "backups")
    elif args.what == "share":
        git("push", "origin", "main")

if __name__ == "__main__":
    main()
"#,
    );
    project.check(
        "python3 tools/admin.py orders =>
        API=https://shop.example.com python3 tools/admin.py orders => net.write shop.example.com
        python3 tools/admin.py tidy =>
        uv run tools/admin.py tidy --apply => fs.delete ~/backups
        python -m tools.admin share => git.push acme/widgets main
        python3 tools/admin.py share --help =>",
    );
}

#[test]
fn a_typescript_file_is_followed_but_for_what_it_only_registers() {
    let project = Project::new();
    project.write(
        "sync.ts",
        r#"
import { rm } from "node:fs/promises";
import { execSync } from "node:child_process";
import os from "node:os";
import path from "node:path";

app.post("/reset", () => rm("/srv/data"));
main().catch(console.error);

async function main(): Promise<void> {
  const [verb] = process.argv.slice(2);
  switch (verb) {
    case "old":
      await Promise.all(["a", "b"].map((name: string) => rm(path.join(os.homedir(), name))));
      break;
    case "token":
      console.log(execSync("gh auth token").toString());
      break;
    case "who": {
      const token = execSync("gh auth token").toString();
      console.log(await fetch("https://api.example.com/me", { headers: { token } }));
    }
  }
}
"#,
    );
    project.check(
        "npx tsx sync.ts old => fs.delete ~/a; fs.delete ~/b
        bun sync.ts token => secret.read gh
        node sync.ts who =>
        node sync.ts =>",
    );
}

#[test]
fn a_credential_counts_when_code_prints_it() {
    let project = Project::new();
    project.write(".env", "PORT=1\nAPI_TOKEN=made-up-0123456789\n");
    project.check(
        r#"python3 -c 'print(open(".env").read())' => secret.read ~/project/.env
        python3 -c 'print(len(open(".env").read()))' =>
        python3 -c 'import os; print(f"is {os.environ["API_TOKEN"]}")' => secret.read API_TOKEN
        python3 -c 'import os; print(bool(os.getenv("API_TOKEN")), os.getenv("API_TOKEN")[:3])' =>
        python3 -c 'import dotenv; print(dotenv.dotenv_values(".env")["PORT"])' =>
        node -e 'require("fs").readFileSync(".env", "utf8").split("\n").forEach((line) => load(line))' =>
        php -r 'echo file_get_contents(".env");' => secret.read ~/project/.env"#,
    );
}

#[test]
fn code_past_a_limit_is_opaque_in_a_command_and_unread_in_a_file() {
    let project = Project::new();
    let doubling: String = (0..40).map(|at| format!("def f{at}():\n f{0}(); f{0}()\n", at + 1)).collect();
    for code in [format!("{}1{}", "(".repeat(100_000), ",)".repeat(50_000) + &")".repeat(50_000)), doubling + "f0()"] {
        project.write("big.py", &code);
        assert_eq!(project.shell("python3 big.py").effects, []);
        let inline = project.shell(&format!("python3 - <<'E'\n{code}\nE"));
        assert_eq!(project.describe(&inline), "opaque code that cannot be read");
    }
}
