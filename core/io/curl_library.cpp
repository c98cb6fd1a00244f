#include "core/io/curl_library.h"

#include "core/io/error.h"

#include <dlfcn.h>

namespace ckptview {

namespace {

CurlLibrary loadCurl()
{
    void* library = nullptr;
    for (const char* name : {"libcurl.so.4", "libcurl-gnutls.so.4"}) {
        library = library != nullptr ? library : ::dlopen(name, RTLD_NOW | RTLD_LOCAL);
    }
    const auto find = [library]<class Function>(Function& function, const char* name) {
        function = reinterpret_cast<Function>(library != nullptr ? ::dlsym(library, name) : nullptr);
        if (function == nullptr) {
            throw Error(ErrorKind::Unreachable, {},
                "reading from a server needs libcurl 7.66 or later, which cannot be loaded; on Debian and "
                "Ubuntu, install the package libcurl4");
        }
    };
    CurlLibrary curl{};
    decltype(&curl_global_init) start = nullptr;
    find(start, "curl_global_init");
    find(curl.easyInit, "curl_easy_init");
    find(curl.easyReset, "curl_easy_reset");
    find(curl.easyCleanup, "curl_easy_cleanup");
    find(curl.setOption, "curl_easy_setopt");
    find(curl.getInfo, "curl_easy_getinfo");
    find(curl.errorText, "curl_easy_strerror");
    find(curl.multiInit, "curl_multi_init");
    find(curl.multiCleanup, "curl_multi_cleanup");
    find(curl.add, "curl_multi_add_handle");
    find(curl.remove, "curl_multi_remove_handle");
    find(curl.perform, "curl_multi_perform");
    find(curl.poll, "curl_multi_poll");
    find(curl.nextMessage, "curl_multi_info_read");
    find(curl.listAppend, "curl_slist_append");
    find(curl.listFree, "curl_slist_free_all");
    find(curl.parseDate, "curl_getdate");
    if (start(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        throw Error(ErrorKind::Unreachable, {}, "libcurl cannot start");
    }
    return curl;
}

} // namespace

const CurlLibrary& curlLibrary()
{
    static const auto curl = loadCurl();
    return curl;
}

} // namespace ckptview
