#pragma once

#include "ui/pages/page.h"

namespace ckptview::ui {

/// The file's whole value tree as saved.
class ContentsPage final : public Page {
    Q_OBJECT

public:
    ContentsPage();

private:
    void present(bool isNewSurvey) override;
};

} // namespace ckptview::ui
