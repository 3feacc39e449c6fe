//! Ordinary work that is free, each beside the like of it that is not.

mod common;

use common::Project;
use sayso_effects::Process;

#[test]
fn a_search_is_judged_by_the_lines_that_it_would_print() {
    let project = Project::new();
    project.write(".env", "AUTH_URL=http://localhost:9\nMAIL_PASSWORD=made-up-0123456789\n");
    project.write(".gitignore", ".env\n");
    project.check(
        r"grep AUTH .env =>
        grep -E '^(PORT|MAIL)' .env => secret.read ~/project/.env
        grep 'PORT\|MAIL' .env => secret.read ~/project/.env
        grep -v PASSWORD .env =>
        grep MAIL .env | grep -v PASSWORD =>
        grep -o '^[A-Z_]*=' .env =>
        grep -A1 AUTH .env => secret.read ~/project/.env
        grep -rn MAIL_PASSWORD . => secret.read ~/project/.env
        grep -rn MAIL_PASSWORD --include='*.py' . =>
        rg --hidden MAIL_PASSWORD =>
        rg -g '*.md' -g '{.env,.env.local}' MAIL => secret.read ~/project/.env
        grep -rn -A3 'def handle' . =>
        grep -rn -A3 AUTH . => secret.read ~/project/.env
        grep -v -A1 nothing .env => secret.read ~/project/.env
        grep -rE 'import {' . =>
        find . -type f | xargs grep -C2 handle =>
        sed 's/=.*/=***/' .env =>",
    );
}

#[test]
fn ssh_is_free_when_it_only_reads() {
    Project::new().check(
        "ssh -o BatchMode=yes web 'cd /app && docker compose -f prod.yml logs --tail 5 api 2>&1 | grep -i error' =>
        ssh web 'df -h > /dev/null; uptime' =>
        ssh web 'df -h > report' => remote.exec web
        ssh web 'cat /app/.env | grep DB_' => remote.exec web
        ssh web 'cat ~/.aws/credentials' => remote.exec web
        ssh web 'find /tmp -name x -delete' => remote.exec web
        ssh web 'kill 7' => remote.exec web
        ssh web 'grep -r PASSWORD /app' => remote.exec web
        ssh db \"psql -c 'select max(id) from a where b in (1)' -c '\\dt'\" =>
        ssh db \"psql -c 'select purge_orders()'\" => remote.exec db
        ssh db \"psql -c 'select 1' -c 'vacuum full'\" => remote.exec db
        ssh web 'ls | xargs frobnicate' => remote.exec web
        ssh web \"$COMMAND\" => remote.exec web
        ssh -o 'ProxyCommand=./x' web ls => remote.exec web
        ssh web => remote.exec web",
    );
}

#[test]
fn a_kill_by_name_is_free_when_it_finds_only_the_projects_own() {
    let mut project = Project::new();
    let process = |line: &str, folder: &std::path::Path| {
        let words: Vec<String> = line.split(' ').map(String::from).collect();
        Process { name: words[0].clone(), words, folder: Some(folder.into()), is_ancestor: false }
    };
    project.processes = vec![
        process("node node_modules/.bin/vite", &project.root),
        process("node /usr/lib/node_modules/@google/gemini-cli/bundle/gemini.js", &project.root),
        process("uvicorn app:api", &project.root.join("api")),
        process("redis-server", &project.home),
    ];
    project.check(
        "pkill -f vite =>
        killall uvicorn =>
        kill -9 $(pgrep -f 'vite|uvicorn') =>
        pkill node => system.change processes
        pkill redis => system.change processes
        pkill -f nothing => system.change processes
        pkill -v vite => system.change processes",
    );
}

#[test]
fn a_database_is_found_in_the_tools_own_configuration() {
    let project = Project::new();
    project.write("prisma/schema.prisma", "datasource db {\n  url = env(\"APP_DATABASE_URL\")\n}\n");
    project.write(".env", "APP_DATABASE_URL=\"postgres://a:b@127.0.0.1:5432/x\"\r\nDB_HOST=db.example.com\r\n");
    project.write("alembic.ini", "[alembic]\n# sqlalchemy.url = mysql://x\nsqlalchemy.url = sqlite:///app.db\n");
    project.write("config/database.yml", "development:\n  host: localhost\nproduction:\n  host: db.example.com\n");
    project.check(
        "npx prisma migrate dev => db.migrate localhost
        APP_DATABASE_URL=postgres://far/x prisma migrate dev => db.migrate far
        NODE_ENV=production prisma migrate deploy => db.migrate
        dotenv -e .env.live -- prisma migrate deploy => db.migrate
        php artisan migrate => db.migrate db.example.com
        alembic upgrade head =>
        rails db:migrate => db.migrate
        psql -h ::1 -c 'drop table a' => db.destroy localhost",
    );
    project.write(".env.local", "APP_DATABASE_URL=postgres://far/x\n");
    project.check("prisma migrate dev => db.migrate");
}

#[test]
fn a_database_is_local_only_if_it_can_be_no_other() {
    let project = Project::new();
    project.write("wipe.js", "db.carts.drop()\n");
    project.check(
        r#"psql -U "$WHO" -c "delete from a where link = 'http://far'" => db.destroy localhost
        psql -c "delete from a where link = 'http://localhost'" "$URL" => db.destroy
        psql "$(heroku config:get DATABASE_URL)" -c 'drop table a' => db.destroy
        psql --dbname="$URL" -c 'drop table a' => db.destroy
        psql --dbname=postgres://far/a -c 'drop table a' => db.destroy far
        psql 'postgres:///a?host=far' -c 'drop table a' => db.destroy far
        psql 'postgres:///a?host=%2Frun' -c 'drop table a' => db.destroy localhost
        psql postgres://localhost:1,far:2/a -c 'drop table a' => db.destroy far
        psql 'host=localhost hostaddr=10.0.0.1' -c 'drop table a' => db.destroy 10.0.0.1
        psql -h localhost postgres://far/a -c 'drop table a' => db.destroy far; db.destroy localhost
        psql service=live -c 'drop table a' => db.destroy
        PGHOST=localhost PGSERVICE=live psql -c 'drop table a' => db.destroy
        doppler run -- psql -c 'drop table a' => db.destroy
        docker run -e PGHOST=far postgres psql -c 'drop table a' => db.destroy far
        docker run --env-file live.env postgres psql -c 'drop table a' => db.destroy
        docker compose --env-file .env exec db psql -c 'drop table a' => db.destroy localhost
        pg_restore -d "$URL" a.dump => db.write
        mongosh app wipe.js => db.destroy localhost
        mongosh far:27017/app --eval 'db.a.drop()' => db.destroy far
        redis-cli --cluster call far:6379 flushall => db.destroy
        sqlcmd -S localhost,1433 -Q 'drop table a' => db.destroy localhost
        mycli -d live -e 'drop table a' => db.destroy
        mysql --login-path=live -e 'drop table a' => db.destroy
        mysql -uroot -ppassword shop -e 'drop table a' => db.destroy localhost"#,
    );
    project.write("../.my.cnf", "[client]\nhost = far\n");
    project
        .check("mysql -e 'drop table a' => db.destroy\nmysql -h 127.0.0.1 -e 'drop table a' => db.destroy localhost");
}

#[test]
fn a_preview_is_named_apart_from_production() {
    let project = Project::new();
    project.write(".vercel/project.json", r#"{ "projectName": "shop" }"#);
    project.check(
        "vercel --yes => deploy shop/preview
        vercel deploy --prod => deploy shop/production
        vercel --target staging => deploy shop/staging
        firebase hosting:channel:deploy pr-1 -P docs => deploy docs/preview
        netlify deploy --site docs => deploy docs/preview
        netlify deploy --site docs -p => deploy docs/production
        wrangler pages deploy dist --project-name docs => deploy docs/preview
        wrangler pages deploy dist --project-name docs --branch main => deploy docs/production
        git switch main && wrangler pages deploy dist --project-name=docs => deploy docs/production",
    );
}

#[test]
fn a_host_that_is_started_without_its_hooks_changes_consent() {
    Project::new().check(
        r#"claude -p 'try --bare' =>
        claude -p x --settings '{"disableAllHooks": true}' => consent.change Claude Code without its hooks
        CODEX_HOME=/tmp/x codex exec x => consent.change Codex without its hooks
        npx @earendil-works/pi-coding-agent@latest -ne -p x => consent.change pi without its hooks"#,
    );
}

#[test]
fn a_container_reaches_what_is_mounted_in_it() {
    Project::new().check(
        "docker run -v ~/notes:/n:ro alpine rm -rf /n/a =>
        docker run -v ~/notes:/n -w /n alpine sh -c 'rm -rf a /etc' => fs.delete ~/notes/a
        docker run -v $PWD:/app node rm -rf /app/dist =>
        docker --context colima rm -f api =>",
    );
}
