#include "runtime/store/claim.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <map>
#include <mutex>
#include <thread>

namespace thalweg::store {
namespace {

// The system's locks belong to the whole process, so its threads first take turns here. The process is part
// of the key, since a child inherits its parent's list.
struct Turns {
    std::mutex mutex;
    std::map<std::pair<pid_t, std::string>, std::thread::id> holders;
};

Turns& turns() {
    static auto* const instance = new Turns;
    return *instance;
}

bool is_at(const Descriptor& file, const std::string& path) {
    struct stat opened{};
    struct stat named{};
    return fstat(file.number(), &opened) == 0 && lstat(path.c_str(), &named) == 0 &&
           opened.st_ino == named.st_ino;
}

}  // namespace

Claim::~Claim() {
    if (locked_) unlink(path_.c_str());
    locked_.reset();
    if (!is_listed_) return;
    const std::scoped_lock lock(turns().mutex);
    turns().holders.erase({getpid(), key_});
}

bool Claim::try_take() {
    if (!is_listed_) {
        const std::scoped_lock lock(turns().mutex);
        const auto [entry, is_new] =
            turns().holders.try_emplace({getpid(), key_}, std::this_thread::get_id());
        // A signal's handler may need what the code that it interrupted was building.
        if (!is_new) return entry->second == std::this_thread::get_id();
        is_listed_ = true;
    }
    Descriptor file(open(path_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
    struct flock whole{.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if (file.number() < 0) return true;
    if (fcntl(file.number(), F_SETLK, &whole) != 0) return errno != EAGAIN && errno != EACCES;
    // Its last holder may have removed it after it was opened.
    if (!is_at(file, path_)) return false;
    locked_.emplace(std::move(file));
    return true;
}

}  // namespace thalweg::store
