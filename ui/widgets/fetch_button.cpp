#include "ui/widgets/fetch_button.h"

#include "core/io/text.h"
#include "ui/addresses.h"
#include "ui/look.h"
#include "ui/theme/flat_style.h"

#include <utility>

namespace ckptview::ui {

FetchButton::FetchButton()
{
    setObjectName("fetch");
    setProperty(kAccentProperty, true);
    hide();
    connect(this, &QPushButton::clicked, this, [this] { offer(0, std::move(m_work)); });
}

bool FetchButton::offer(std::uint64_t sizeBytes, std::function<void()> work)
{
    const bool waits = sizeBytes > kMostBytesFetchedUnasked;
    setText("Fetch " + qs(humanBytes(sizeBytes)));
    setVisible(waits);
    if (waits) {
        m_work = std::move(work);
    } else {
        work();
    }
    return waits;
}

} // namespace ckptview::ui
