from django.urls import path

from notifications.webhooks import views

urlpatterns = [
    path("settings/webhooks", views.webhooks, name="webhooks"),
    path("settings/webhooks/<int:endpoint_id>", views.endpoint, name="webhook"),
]
