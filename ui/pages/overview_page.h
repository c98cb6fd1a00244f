#pragma once

#include "ui/pages/page.h"

#include <QBoxLayout>
#include <QLabel>

#include <functional>
#include <vector>

namespace ckptview::ui {

class BarList;
class FigureRow;
class FindingsPanel;
class LayerSection;
class MagnitudeView;
class ModuleSection;
class ShareBar;

/// A model at a glance.
class OverviewPage final : public Page {
    Q_OBJECT

public:
    OverviewPage();

    FindingsPanel* findings() const { return m_findings; }
    ModuleSection* modules() const { return m_modules; }

Q_SIGNALS:
    void tensorChosen(ckptview::TensorId tensor);
    void tensorsChosen(const QString& title, const std::vector<ckptview::TensorId>& tensors);

private:
    void present(bool isNewSurvey) override;
    void readMagnitudes();
    void offerUpdates();
    void chooseWhere(const QString& title, const std::function<bool(TensorId)>& isWanted);
    void resizeEvent(QResizeEvent* event) override;

    bool m_hasMagnitudes = false;
    bool m_hasUpdates = false;
    Job m_magnitudeJob{Priority::Scan};

    FindingsPanel* m_findings;
    FigureRow* m_figures;
    LayerSection* m_layers;
    ModuleSection* m_modules;
    ShareBar* m_roles;
    BarList* m_dtypes;
    MagnitudeView* m_magnitudes;
    QLabel* m_magnitudeCaption;
    QLabel* m_memoryAside;
    BarList* m_memory;
    QLabel* m_noModel;
    QBoxLayout* m_lower = nullptr;
};

} // namespace ckptview::ui
