//! A job's own tool caches. They outlive its runs, and the owner's tools never read them.

use std::fs::{self, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use gate::text;
use sandbox::{Access, Layout, Mount};

use crate::paths::{in_home, resolve};
use crate::site::Site;
use crate::workspace::remove_tree;

const UNUSED_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub(crate) struct Caches {
    folder: PathBuf,
    /// None while another run of the job has them. This run then has empty ones, which go when it ends.
    lock: Option<File>,
    /// Caches that the job does not have yet, each with where a run would make it. A mount for each would slow every start.
    unmade: Vec<(PathBuf, PathBuf)>,
}

fn lock(folder: &Path) -> Option<File> {
    File::open(folder).ok().filter(|folder| folder.try_lock().is_ok())
}

impl Caches {
    pub(crate) fn open(state: &Path, job: &str, site: &Site, scratch: &Path) -> Result<Self> {
        let place = site.place.as_deref().unwrap_or_default();
        let folder = resolve(state).join("caches").join(gate::digest(format!("{job}\0{place}")));
        let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        made.with_context(|| format!("cannot make {}", folder.display()))?;
        let lock = lock(&folder).inspect(|folder| drop(folder.set_modified(SystemTime::now())));
        Ok(Self {
            folder: if lock.is_some() { folder } else { resolve(scratch).join("caches") },
            lock,
            unmade: Vec::new(),
        })
    }

    /// None lies inside another, where a run could put a link in its place.
    fn folder_for(&self, relative: &str) -> PathBuf {
        self.folder.join(relative.replace('/', "%"))
    }

    /// Call it last: it clears the way for whatever else is mounted inside a cache.
    pub(crate) fn mount(&mut self, layout: &mut Layout, site: &Site) -> Result<()> {
        let (list, writable) = (catalog::list("run-home"), site.writable());
        let all = list.words("caches").map(|cache| (cache, false)).chain(list.words("downloads").map(|it| (it, true)));
        let (mut kept, scratch) = (Vec::new(), resolve(&layout.scratch));
        for (relative, shows_owners) in all {
            let (usual, own) = (in_home(&site.home, relative), self.folder_for(relative));
            let path = resolve(&usual);
            if site.home.starts_with(&path)
                || writable.iter().any(|root| usual.starts_with(root) || path.starts_with(root))
            {
                continue;
            }
            let enclosing = layout.mounts.iter().filter(|mount| path.starts_with(&mount.path));
            let made_in = enclosing.max_by_key(|mount| mount.path.as_os_str().len()).and_then(|mount| {
                let folder = match &mount.access {
                    Access::Empty => Layout::written_to(&scratch, &mount.path),
                    Access::Persistent(folder) => folder.clone(),
                    _ => return None,
                };
                Some(folder.join(path.strip_prefix(&mount.path).ok()?))
            });
            // `.cache` is made at once, since others lie inside it.
            if let Some(made) =
                made_in.filter(|_| relative != ".cache" && !own.exists() && !(shows_owners && path.is_dir()))
            {
                self.unmade.push((made, own));
                continue;
            }
            fs::create_dir_all(&own)?;
            layout.links.extend((path != usual).then(|| (usual, path.clone())));
            let access = if shows_owners && path.is_dir() { Access::PersistentLayer } else { Access::Persistent };
            layout.mounts.push(Mount { path: path.clone(), access: access(own.clone()) });
            kept.push((path, own));
        }
        let planted = layout.files.iter().map(|(file, _)| file).chain(layout.links.iter().map(|(link, _)| link));
        for inner in layout.mounts.iter().map(|mount| &mount.path).chain(planted) {
            for (path, own) in &kept {
                inner.strip_prefix(path).map_or(Ok(()), |relative| clear_the_way(own, relative))?;
            }
        }
        Ok(())
    }

    /// Once the program has ended, keeps the caches that it was the first to make.
    pub(crate) fn keep_new(&self) {
        let is_real = |made: &Path| made.is_dir() && made.canonicalize().is_ok_and(|real| real == made);
        self.unmade.iter().filter(|(made, _)| is_real(made)).for_each(|(made, own)| drop(fs::rename(made, own)));
    }

    /// What the job has fetched since `began` that the owner's own tools will look for and not find.
    pub(crate) fn new_downloads(&self, began: SystemTime) -> Vec<String> {
        let of_programs = catalog::list("run-home").words("downloads").filter(|relative| !relative.starts_with(".m2"));
        let mut found = Vec::new();
        for relative in of_programs {
            let entries = fs::read_dir(self.folder_for(relative)).into_iter().flatten().flatten();
            let is_new = |about: fs::Metadata| about.is_dir() && about.modified().is_ok_and(|when| when >= began);
            let names = entries.filter(|entry| entry.metadata().is_ok_and(is_new)).map(|entry| entry.file_name());
            let names = names.filter(|name| !name.as_encoded_bytes().starts_with(b"."));
            found.extend(names.map(|name| format!("~/{relative}/{}", name.display())));
        }
        found
    }

    /// Empties the largest caches until the rest fit, and removes those of jobs that no longer run.
    pub(crate) fn trim(self, megabytes: u64) -> Option<String> {
        self.lock.as_ref()?;
        for job in fs::read_dir(self.folder.parent()?).ok()?.flatten() {
            let age = job.metadata().and_then(|about| about.modified()).ok().and_then(|used| used.elapsed().ok());
            if age > Some(UNUSED_FOR)
                && let Some(_lock) = lock(&job.path())
            {
                remove_tree(&job.path());
            }
        }
        let caches = fs::read_dir(&self.folder).ok()?.flatten();
        let mut sizes: Vec<_> = caches.map(|cache| (bytes_in(&cache.path()), cache.path())).collect();
        sizes.sort();
        let mut emptied = Vec::new();
        while sizes.iter().map(|(bytes, _)| bytes).sum::<u64>() > megabytes.saturating_mul(1_000_000) {
            let (_, largest) = sizes.pop()?;
            remove_tree(&largest);
            emptied.push(format!("~/{}", largest.file_name()?.to_string_lossy().replace('%', "/")));
        }
        let emptied = Some(text::list(&emptied, 5)).filter(|_| !emptied.is_empty())?;
        Some(format!(
            "The job's caches passed {megabytes} MB (cache_megabytes in config.toml), so it lost its {emptied}."
        ))
    }
}

/// An earlier run may have left a link on the way to a mount point, which would lead the sandbox's builder outside.
fn clear_the_way(cache: &Path, relative: &Path) -> std::io::Result<()> {
    let mut path = cache.to_owned();
    for name in relative {
        fs::set_permissions(&path, fs::Permissions::from_mode(0o700))?;
        path.push(name);
        match path.symlink_metadata() {
            Ok(about) if about.is_dir() => {}
            Ok(_) => return fs::remove_file(path),
            Err(_) => break,
        }
    }
    Ok(())
}

fn bytes_in(root: &Path) -> u64 {
    let (mut bytes, mut pending) = (0, vec![root.to_owned()]);
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(about) = entry.metadata() else { continue };
            bytes += about.blocks() * 512;
            pending.extend(about.is_dir().then(|| entry.path()));
        }
    }
    bytes
}
