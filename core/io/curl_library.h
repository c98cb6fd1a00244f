#pragma once

#include <curl/curl.h>

namespace ckptview {

/// The part of libcurl that we call.
struct CurlLibrary {
    decltype(&curl_easy_init) easyInit;
    decltype(&curl_easy_reset) easyReset;
    decltype(&curl_easy_cleanup) easyCleanup;
    decltype(&curl_easy_setopt) setOption;
    decltype(&curl_easy_getinfo) getInfo;
    decltype(&curl_easy_strerror) errorText;
    decltype(&curl_multi_init) multiInit;
    decltype(&curl_multi_cleanup) multiCleanup;
    decltype(&curl_multi_add_handle) add;
    decltype(&curl_multi_remove_handle) remove;
    decltype(&curl_multi_perform) perform;
    decltype(&curl_multi_poll) poll;
    decltype(&curl_multi_info_read) nextMessage;
    decltype(&curl_slist_append) listAppend;
    decltype(&curl_slist_free_all) listFree;
    decltype(&curl_getdate) parseDate;
};

/// Loads it on the first call, since it and its thirty libraries would slow every start. Throws if it is
/// absent. On Windows and in the downloads for Linux, it is linked instead.
const CurlLibrary& curlLibrary();

} // namespace ckptview
