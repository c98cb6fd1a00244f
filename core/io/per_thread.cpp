#include "core/io/per_thread.h"

#include <pthread.h>

#include <new>
#include <vector>

namespace ckptview {

void keepUntilThreadEnds(std::shared_ptr<void> object)
{
    using Kept = std::vector<std::shared_ptr<void>>;
    static const auto key = [] {
        pthread_key_t made{};
        if (::pthread_key_create(&made, [](void* kept) { delete static_cast<Kept*>(kept); }) != 0) {
            throw std::bad_alloc();
        }
        return made;
    }();
    auto* kept = static_cast<Kept*>(::pthread_getspecific(key));
    if (kept == nullptr) {
        kept = new Kept;
        if (::pthread_setspecific(key, kept) != 0) {
            delete kept;
            throw std::bad_alloc();
        }
    }
    kept->push_back(std::move(object));
}

} // namespace ckptview
