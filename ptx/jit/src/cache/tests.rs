use super::*;
use crate::protocol::Slot;

const KEY: Digest = [b'k'; 32];
/// Assembled from the description in `docs/kernel-cache.md`, with `printf` and `sha256sum`.
const VERSION_1: &[u8] = include_bytes!("../../tests/fixtures/version-1.kernel");

fn code() -> CodeObject {
    CodeObject::new(
        b"\x7fELF........".to_vec(),
        vec![Slot { offset: 4, variable: 300, addend: -2 }],
    )
}

impl Cache {
    fn entry_path(&self, key: &Digest) -> PathBuf {
        self.path(key, ENTRY_EXTENSION)
    }
}

fn temporary() -> (tempfile::TempDir, Cache) {
    let scratch = tempfile::tempdir().unwrap();
    let cache = Cache::at(scratch.path().join("not yet/there"));
    (scratch, cache)
}

#[test]
fn version_1_is_read_and_written_as_documented() {
    assert_eq!(decode(&KEY, VERSION_1), Some(code()));
    assert_eq!(encode(&KEY, &code()), VERSION_1);
}

#[test]
fn warnings_follow_the_slots() {
    let doubtful = CodeObject { warnings: vec!["hm".into()], ..code() };
    let entry = encode(&KEY, &doubtful);
    assert_eq!(
        entry[..entry.len() - 32],
        [&VERSION_1[..VERSION_1.len() - 32], b"\x01\x02hm"].concat()
    );
    assert_eq!(decode(&KEY, &entry), Some(doubtful));
}

#[test]
fn any_damage_is_a_miss() {
    for at in 0..VERSION_1.len() {
        let mut flipped = VERSION_1.to_vec();
        flipped[at] ^= 1;
        assert_eq!(decode(&KEY, &flipped), None, "byte {at} flipped");
        assert_eq!(decode(&KEY, &VERSION_1[..at]), None, "cut at {at}");
    }
    assert_eq!(decode(&[0; 32], VERSION_1), None, "filed under another key");
}

#[test]
fn an_entry_comes_back_and_leaves_nothing_unfinished() {
    let (_scratch, cache) = temporary();
    assert_eq!(cache.load(&KEY), None);
    cache.store(&KEY, &code());
    assert_eq!(cache.load(&KEY), Some(code()));
    assert_eq!(cache.probe().unwrap(), (1, VERSION_1.len() as u64));
    assert_eq!(fs::read_dir(cache.folder()).unwrap().count(), 1);
}

#[test]
fn a_folder_in_an_entrys_place_is_a_miss() {
    let (_scratch, cache) = temporary();
    fs::create_dir_all(cache.entry_path(&KEY)).unwrap();
    cache.store(&KEY, &code());
    assert_eq!(cache.load(&KEY), None);
    assert_eq!(fs::read_dir(cache.folder()).unwrap().count(), 1);
}

#[test]
fn trimming_takes_the_oldest_and_spares_the_users_files() {
    let (_scratch, cache) = temporary();
    let age = |path: &Path, hours: u64| {
        let then = SystemTime::now() - Duration::from_hours(hours);
        let times = fs::FileTimes::new().set_accessed(then).set_modified(then);
        File::open(path).unwrap().set_times(times).unwrap();
    };
    let entries = [3, 1, 2].map(|hours| {
        cache.store(&[hours; 32], &code());
        age(&cache.entry_path(&[hours; 32]), hours.into());
        cache.entry_path(&[hours; 32])
    });
    let unfinished = [(); 2].map(|()| cache.write_unfinished(&KEY, b"half").unwrap());
    let users = cache.folder().join("linux.kernel");
    fs::write(&users, VERSION_1).unwrap();
    age(&users, 9);
    age(&unfinished[0], 2);

    cache.trim(2 * VERSION_1.len() as u64).unwrap();
    assert_eq!(entries.map(|path| path.exists()), [false, true, true]);
    assert_eq!(unfinished.map(|path| path.exists()), [false, true]);
    assert!(users.exists());
}

#[test]
#[cfg(unix)]
fn the_default_folder_follows_xdg() {
    let folder = |ours: &str, xdg: &str| {
        let variable = |name: &str| Some(if name == "ZLUDA_CACHE_DIR" { ours } else { xdg }.into());
        default_folder(variable, || Some("/home/u".into())).unwrap()
    };
    assert_eq!(folder("/mine", "/xdg"), Path::new("/mine"));
    assert_eq!(folder("", "/xdg"), Path::new("/xdg/zluda/kernels"));
    assert_eq!(folder("", "relative"), Path::new("/home/u/.cache/zluda/kernels"));
    assert_eq!(default_folder(|_| None, || None), None);
}

#[test]
fn one_process_keeps_it_within_its_limit() {
    let (_scratch, cache) = temporary();
    let cache = Cache { limit: 40 * VERSION_1.len() as u64, ..cache };
    for key in 0..200 {
        cache.store(&[key; 32], &code());
        assert!(cache.usage().unwrap().0 <= 40);
    }
    assert!(cache.usage().unwrap().0 >= 37);
}

#[test]
fn sizes_are_read_as_people_write_them() {
    let sizes = ["4096", "500M", " 8 gb", "1.5GiB", "0"].map(parse_size);
    assert_eq!(sizes, [4096, 500 << 20, 8 << 30, 3 << 29, 0].map(Some));
    assert_eq!(["-1G", "G", "lots", "1e3", "5 X"].map(parse_size), [None; 5]);
}
